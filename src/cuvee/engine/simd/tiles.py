"""Tiles: small float32 matrices that are held in vector registers, with NumPy-like arithmetic.

A tile has `row_count` rows of `vector_count` vectors, and a single vector is a 1 x 1 tile. A vector or scalar operand
is broadcast to the tile's shape. Scalars are cast to float32, so `0.5 * z` never widens to float64.

Functions named `emit_*` run at compile time: they take an llvmlite `builder` and append LLVM instructions.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types

from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.numba_private import cgutils, templates

Tile: TypeAlias = Any
"""In compiled code, a value of `TileType`."""

intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic

FLOAT32 = ir.FloatType()
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)
INT32_VECTOR = ir.VectorType(INT32, LANE_COUNT)


class TileType(types.Type):  # type: ignore[misc]
    """The Numba type of a tile. A mask, the result of a comparison, has one bit per lane."""

    def __init__(
        self, row_count: int = 1, vector_count: int = 1, lane_count: int = LANE_COUNT, is_mask: bool = False
    ) -> None:
        self.row_count = row_count
        self.vector_count = vector_count
        self.lane_count = lane_count
        self.is_mask = is_mask
        prefix = "Mask" if is_mask else "Tile"
        super().__init__(f"{prefix}{row_count}x{vector_count}x{lane_count}")

    @property
    def vector_type(self) -> Any:
        """The LLVM type of one vector."""
        return ir.VectorType(ir.IntType(1) if self.is_mask else FLOAT32, self.lane_count)


class _TileModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    """Represents a tile as an LLVM array of its vectors, in row-major order."""

    def __init__(self, manager: Any, tile_type: TileType) -> None:
        array_type = ir.ArrayType(tile_type.vector_type, tile_type.row_count * tile_type.vector_count)
        super().__init__(manager, tile_type, array_type)


extending.register_model(TileType)(_TileModel)
VECTOR = TileType()


def emit_shuffle(builder: Any, low: Any, high: Any, lane_indices: Sequence[int]) -> Any:
    """Emit a vector of the lanes at `lane_indices` in the concatenation of `low` and `high`."""
    mask = ir.Constant(ir.VectorType(INT32, len(lane_indices)), list(lane_indices))
    return builder.shuffle_vector(low, high, mask)


def emit_splat(builder: Any, scalar: Any, lane_count: int) -> Any:
    """Emit a vector with `scalar` in every lane."""
    vector = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, lane_count), None), scalar, INT32(0))
    return emit_shuffle(builder, vector, vector, [0] * lane_count)


def emit_block_swap(builder: Any, upper: Any, lower: Any, block_size: int) -> tuple[Any, Any]:
    """Emit `upper` and `lower`, with every odd block of `upper` swapped with the preceding even block of `lower`."""
    upper_indices = [LANE_COUNT + lane - block_size if lane & block_size else lane for lane in range(LANE_COUNT)]
    lower_indices = [index + block_size for index in upper_indices]
    return emit_shuffle(builder, upper, lower, upper_indices), emit_shuffle(builder, upper, lower, lower_indices)


def emit_call(builder: Any, name: str, return_type: Any, arguments: Sequence[Any]) -> Any:
    """Emit a call to the external function or LLVM intrinsic `name`."""
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


def emit_math_call(builder: Any, name: str, *vectors: Any) -> Any:
    """Emit a call to the intrinsic `llvm.<name>` on float32 `vectors`."""
    vector_type = vectors[0].type
    return emit_call(builder, f"llvm.{name}.v{vector_type.count}f32", vector_type, vectors)


def _infer_result_type(argument_types: Sequence[Any], is_mask: bool) -> TileType | None:
    """Return a type with the shape of the first tile among `argument_types`, or None if there is no tile."""
    for argument_type in argument_types:
        if isinstance(argument_type, TileType):
            return TileType(argument_type.row_count, argument_type.vector_count, argument_type.lane_count, is_mask)
    return None


def _build_elementwise_lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Build a Numba lowering that broadcasts its operands and applies `emit` to every vector of a tile."""

    def lower(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        result_type = signature.return_type

        def broadcast_operand(operand_type: Any, value: Any) -> Any:
            if isinstance(operand_type, TileType):
                return cgutils.unpack_tuple(builder, value) * (result_type.row_count // operand_type.row_count)
            scalar = context.cast(builder, value, operand_type, types.float32)
            vector = emit_splat(builder, scalar, result_type.lane_count)
            return [vector] * (result_type.row_count * result_type.vector_count)

        operands = map(broadcast_operand, signature.args, values)
        return cgutils.pack_array(builder, [emit(builder, *vectors) for vectors in zip(*operands, strict=True)])

    return lower


def _register_elementwise(function: Any, emit: Callable[..., Any], is_mask: bool = False) -> None:
    """Overload `function` for tiles in compiled code. `emit(builder, *vectors)` emits it for one vector."""

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, argument_types: Sequence[Any], keyword_types: Any) -> Any:
            result_type = _infer_result_type(argument_types, is_mask)
            return None if result_type is None else result_type(*map(types.unliteral, argument_types))

    templates.infer_global(function, types.Function(Template))
    remaining_arguments = types.VarArg(types.Any)
    extending.lower_builtin(function, TileType, remaining_arguments)(_build_elementwise_lowering(emit))
    extending.lower_builtin(function, types.Number, TileType, remaining_arguments)(_build_elementwise_lowering(emit))


def _register_comparison(function: Any, symbol: str) -> None:
    _register_elementwise(function, lambda builder, a, b: builder.fcmp_ordered(symbol, a, b), is_mask=True)


_register_elementwise(operator.add, ir.IRBuilder.fadd)
_register_elementwise(operator.iadd, ir.IRBuilder.fadd)
_register_elementwise(operator.sub, ir.IRBuilder.fsub)
_register_elementwise(operator.isub, ir.IRBuilder.fsub)
_register_elementwise(operator.mul, ir.IRBuilder.fmul)
_register_elementwise(operator.imul, ir.IRBuilder.fmul)
_register_elementwise(operator.truediv, ir.IRBuilder.fdiv)
_register_elementwise(operator.neg, ir.IRBuilder.fneg)
_register_elementwise(abs, lambda builder, x: emit_math_call(builder, "fabs", x))
_register_comparison(operator.lt, "<")
_register_comparison(operator.gt, ">")
_register_comparison(operator.eq, "==")


def tile_function(emit: Callable[..., Any]) -> Callable[..., Tile]:
    """Turn `emit(builder, *vectors)` into a function that compiled code calls with tiles and no `builder`."""
    _register_elementwise(emit, emit)
    return emit


@tile_function
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Compute a * b + c, in one instruction where the target has one."""
    return emit_math_call(builder, "fmuladd", a, b, c)


@tile_function
def sqrt(builder: Any, x: Any) -> Any:
    return emit_math_call(builder, "sqrt", x)


@tile_function
def where(builder: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    return builder.select(mask, if_true, if_false)


@tile_function
def maximum(builder: Any, x: Any, lower_bound: Any) -> Any:
    """Compute max(x, lower_bound). A NaN in `x` propagates, so that divergence is detected."""
    return builder.select(builder.fcmp_ordered(">", lower_bound, x), lower_bound, x)


@tile_function
def minimum(builder: Any, x: Any, upper_bound: Any) -> Any:
    """Compute min(x, upper_bound). A NaN in `x` propagates."""
    return builder.select(builder.fcmp_ordered("<", upper_bound, x), upper_bound, x)


@intrinsic(prefer_literal=True)
def zeros(typing_context: Any, row_count: Any, vector_count: Any) -> Any:
    """Return a tile of zeros. `row_count` and `vector_count` must be compile-time constants."""
    if not isinstance(row_count, types.IntegerLiteral) or not isinstance(vector_count, types.IntegerLiteral):
        return None
    tile_type = TileType(row_count.literal_value, vector_count.literal_value)
    return tile_type(row_count, vector_count), lambda context, *_: context.get_constant_null(tile_type)


@intrinsic
def broadcast(typing_context: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in every lane."""
    return VECTOR(types.float32), _build_elementwise_lowering(lambda builder, vector: vector)


@intrinsic
def get_tile_shape(typing_context: Any, tile: Any) -> Any:
    """Return the row count and the column count of `tile`."""
    shape_type = types.UniTuple(types.int64, 2)
    shape = [INT64(tile.row_count), INT64(tile.vector_count * tile.lane_count)]
    return shape_type(tile), lambda context, builder, *_: context.make_tuple(builder, shape_type, shape)


@intrinsic
def sum_tile_rows(typing_context: Any, tile: Any) -> Any:
    """Return a vector with the sum of each row of a (LANE_COUNT, LANE_COUNT) `tile`.

    This is a transposition that adds pairs of rows after every stage.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, values[0])
        block_size = 1
        while len(vectors) > 1:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [builder.fadd(*emit_block_swap(builder, even, odd, block_size)) for even, odd in pairs]
            block_size *= 2
        return cgutils.pack_array(builder, vectors)

    return VECTOR(tile), lower


@intrinsic
def sum_lanes(typing_context: Any, vector: Any) -> Any:
    """Return the sum of the lanes of `vector`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = builder.extract_value(values[0], 0)
        lane_count = vector.lane_count
        while lane_count > 1:
            low_half = emit_shuffle(builder, sums, sums, range(lane_count // 2))
            high_half = emit_shuffle(builder, sums, sums, range(lane_count // 2, lane_count))
            sums = builder.fadd(low_half, high_half)
            lane_count //= 2
        return builder.extract_element(sums, INT32(0))

    return types.float32(vector), lower
