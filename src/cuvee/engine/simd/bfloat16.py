"""Matrix product operands in bfloat16, which is the upper 16 bits of a float32.

One instruction multiplies a pair of bfloat16 values by another pair and adds both products to a float32 sum. Adjacent
elements along the inner axis are therefore packed into pairs, each the size of a float32, which halves the length of
the product's inner loop.
"""

from typing import Any, TypeAlias

from llvmlite import ir

from cuvee.engine.simd.host import FLOAT32_BYTES, HAS_BFLOAT16, LANE_COUNT
from cuvee.engine.simd.jit import inline_ir, jit_internal
from cuvee.engine.simd.memory import load, load_column, store, store_column
from cuvee.engine.simd.tiles import INT32_VECTOR, emit_call, emit_math_call, emit_shuffle, tile_function, zeros
from cuvee.engine.simd.views import FLOAT32_VIEW, Record, View, build_record_dtype

ProductShape: TypeAlias = tuple[int, int, int]
"""(row_count, inner_count, column_count), where left is (row_count, inner_count) in left @ right."""

PRECISIONS = ("float32", "bfloat16")

PACKING_RECORD = build_record_dtype(
    is_bfloat16="i8",  # the buffers exist only if this is set
    left=FLOAT32_VIEW,  # (row_count, inner_count / 2)
    left_column_major=FLOAT32_VIEW,  # the same shape with contiguous columns, for a transposed operand
    right=FLOAT32_VIEW,  # (inner_count / 2, column_count)
)
"""Buffers for the packed operands of one product."""

_BFLOAT16_BITS = 16
_ROUNDING_BIAS = 0x7FFF  # just under half of a bfloat16's unit in the last place
_INT16_VECTOR = ir.VectorType(ir.IntType(_BFLOAT16_BITS), 2 * LANE_COUNT)


@inline_ir
def pack_operands(packing: Record, left: View, right: View, shape: ProductShape) -> tuple[View, View]:
    """Pack the operands of left @ right into the buffers of `packing`, and return those buffers."""
    _pack_right(packing.right, right, shape[1], shape[2])
    _pack_left(packing, left, shape[0], shape[1])
    is_row_major = left.column_stride == FLOAT32_BYTES
    return (packing.left_column_major, packing.left)[int(is_row_major)], packing.right


@jit_internal
def _pack_right(packed: View, right: View, inner_count: int, column_count: int) -> None:
    """Pack `right` (inner_count, column_count) into `packed`.

    If `inner_count` is odd, the last pair ends in zero, which cancels the matching element of the left operand.
    """
    for k in range(0, inner_count, 2):
        for column in range(0, column_count, LANE_COUNT):
            second = load(right, k + 1, column) if k + 1 < inner_count else zeros(1, 1)
            store(packed, k // 2, column, _pack_interleaved(load(right, k, column), second))


@jit_internal
def _pack_left(packing: Record, left: View, row_count: int, inner_count: int) -> None:
    """Pack `left` (row_count, inner_count) into the buffer of `packing` that has the same memory order."""
    if left.column_stride == FLOAT32_BYTES:
        for row in range(row_count):
            for k in range(0, inner_count, 2 * LANE_COUNT):
                low = load(left, row, k)
                high = load(left, row, k + LANE_COUNT) if k + LANE_COUNT < inner_count else zeros(1, 1)
                store(packing.left, row, k // 2, _pack_adjacent(low, high))
        return
    for k in range(0, inner_count, 2):
        for row in range(0, row_count, LANE_COUNT):
            second = load_column(left, row, min(k + 1, inner_count - 1))
            store_column(packing.left_column_major, row, k // 2, _pack_interleaved(load_column(left, row, k), second))


@tile_function
def _pack_adjacent(builder: Any, low: Any, high: Any) -> Any:
    """Pack adjacent lanes of the concatenation of `low` and `high` into pairs."""
    return builder.bitcast(_emit_bfloat16_conversion(builder, low, high), low.type)


@tile_function
def _pack_interleaved(builder: Any, first: Any, second: Any) -> Any:
    """Pack corresponding lanes of `first` and `second` into pairs, with `first` in the lower 16 bits."""
    converted = _emit_bfloat16_conversion(builder, first, second)
    lane_indices = [lane + offset for lane in range(LANE_COUNT) for offset in (0, LANE_COUNT)]
    return builder.bitcast(emit_shuffle(builder, converted, converted, lane_indices), first.type)


def _emit_bfloat16_conversion(builder: Any, low: Any, high: Any) -> Any:
    """Emit the concatenation of `low` and `high` as one bfloat16 vector, rounded to nearest with ties to even."""
    if HAS_BFLOAT16:
        return emit_call(builder, "llvm.x86.avx512bf16.cvtne2ps2bf16.512", _INT16_VECTOR, [high, low])

    def emit_rounding(vector: Any) -> Any:
        bits = builder.bitcast(vector, INT32_VECTOR)
        is_odd = builder.and_(builder.lshr(bits, INT32_VECTOR(_BFLOAT16_BITS)), INT32_VECTOR(1))
        return builder.bitcast(builder.add(builder.add(bits, INT32_VECTOR(_ROUNDING_BIAS)), is_odd), _INT16_VECTOR)

    upper_half_indices = range(1, 4 * LANE_COUNT, 2)
    return emit_shuffle(builder, emit_rounding(low), emit_rounding(high), upper_half_indices)


def emit_pair_multiply_add(builder: Any, a: Any, b: Any, sums: Any) -> Any:
    """Emit sums + a[1] * b[1] + a[0] * b[0], where every lane of `a` and `b` is a pair of bfloat16 values."""
    operands = [builder.bitcast(a, INT32_VECTOR), builder.bitcast(b, INT32_VECTOR)]
    if HAS_BFLOAT16:
        return emit_call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", sums.type, [sums, *operands])
    upper_mask = INT32_VECTOR(-1 << _BFLOAT16_BITS)
    upper_halves = [builder.bitcast(builder.and_(bits, upper_mask), sums.type) for bits in operands]
    partial_sums = emit_math_call(builder, "fmuladd", *upper_halves, sums)
    lower_halves = [builder.bitcast(builder.shl(bits, INT32_VECTOR(_BFLOAT16_BITS)), sums.type) for bits in operands]
    return emit_math_call(builder, "fmuladd", *lower_halves, partial_sums)
