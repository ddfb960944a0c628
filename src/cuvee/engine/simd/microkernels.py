"""Fully unrolled operations on one tile, from which the matrix product is built. None of them checks bounds."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from cuvee.engine.simd.addressing import (
    INDEX,
    ViewPointers,
    build_lowering,
    emit_row_indices,
    emit_tile_store,
    emit_vector_loads,
)
from cuvee.engine.simd.bfloat16 import emit_pair_multiply_add
from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import jit_inline
from cuvee.engine.simd.numba_private import cgutils
from cuvee.engine.simd.tiles import FLOAT32, INT64, VECTOR, emit_block_swap, emit_math_call, emit_splat, intrinsic


def for_each_vector(function: Callable[..., None]) -> Callable[..., None]:
    """Turn `function(vector, state, row, column)` into a function of `(tile, state, row, column, row_count)`.

    The result calls `function` on every vector of a tile that starts at (`row`, `column`). The calls are unrolled, and
    each vector is finished before the next one starts, so no register is spilled.
    """
    dispatcher = jit_inline(function)

    def apply_to_tile(typing_context: Any, tile: Any, state: Any, row: Any, column: Any, row_count: Any) -> Any:
        callee_type = typing_context.resolve_value_type(dispatcher)
        callee_signature = callee_type.get_call_type(typing_context, (VECTOR, state, INDEX, INDEX), {})

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
            tile_value, state, row, column, row_count = values
            vectors = iter(cgutils.unpack_tuple(builder, tile_value))
            emit_callee = context.get_function(callee_type, callee_signature)
            for tile_row in emit_row_indices(builder, row, row_count, tile.row_count):
                for offset in range(0, tile.vector_count * LANE_COUNT, LANE_COUNT):
                    vector = cgutils.pack_array(builder, [next(vectors)])
                    emit_callee(builder, [vector, state, tile_row, builder.add(column, INT64(offset))])
            # An empty asm statement stops LLVM from merging these stores with another branch's, which would spill.
            builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

        return types.void(tile, state, INDEX, INDEX, INDEX), lower

    return intrinsic(apply_to_tile)


def _build_outer_product(emit_multiply_add: Callable[..., Any]) -> Any:
    """Build an intrinsic that adds an outer product to a tile with `emit_multiply_add(builder, a, b, sums)`."""

    def add_outer_product(
        typing_context: Any, tile: Any, left: Any, right: Any, k: Any, row: Any, column: Any, row_count: Any
    ) -> Any:
        def emit(builder: Any, value: Any, left: Any, right: Any, k: Any, row: Any, column: Any, row_count: Any) -> Any:
            right_pointers = ViewPointers(builder, right).emit_vector_pointers(k, column, tile)
            right_vectors = emit_vector_loads(builder, right_pointers)
            left_pointers = ViewPointers(builder, left)
            sums = iter(cgutils.unpack_tuple(builder, value))
            results = []
            for tile_row in emit_row_indices(builder, row, row_count, tile.row_count):
                left_scalar = builder.load(left_pointers.emit_element_pointer(tile_row, k, FLOAT32))
                factor = emit_splat(builder, left_scalar, LANE_COUNT)
                results += [emit_multiply_add(builder, factor, vector, next(sums)) for vector in right_vectors]
            return cgutils.pack_array(builder, results)

        return tile(tile, left, right, INDEX, INDEX, INDEX, INDEX), build_lowering(emit)

    return intrinsic(add_outer_product)


add_outer_product = _build_outer_product(lambda builder, *vectors: emit_math_call(builder, "fmuladd", *vectors))
"""Return tile + outer(left[row:, k], right[k, column:]), which adds one term of a matrix product."""
add_packed_outer_product = _build_outer_product(emit_pair_multiply_add)
"""Add two terms of a matrix product, where every element of `left` and `right` is a pair of bfloat16 values."""


@intrinsic
def transpose_block(typing_context: Any, target: Any, source: Any, row: Any, column: Any) -> Any:
    """Set target[column:, row:] = source[row:, column:].T, for one (LANE_COUNT, LANE_COUNT) block."""

    def emit(builder: Any, target: Any, source: Any, row: Any, column: Any) -> None:
        vectors = emit_vector_loads(builder, _emit_block_pointers(builder, source, row, column))
        # Swap the off-diagonal blocks of every 2 x 2 submatrix, then of every 4 x 4 submatrix, and so on.
        block_size = 1
        while block_size < LANE_COUNT:
            for upper in range(LANE_COUNT):
                if not upper & block_size:
                    lower = upper + block_size
                    swapped = emit_block_swap(builder, vectors[upper], vectors[lower], block_size)
                    vectors[upper], vectors[lower] = swapped
            block_size *= 2
        target_pointers = _emit_block_pointers(builder, target, column, row)
        emit_tile_store(builder, target_pointers, cgutils.pack_array(builder, vectors))

    return types.void(target, source, INDEX, INDEX), build_lowering(emit)


def _emit_block_pointers(builder: Any, view: Any, first_row: Any, first_column: Any) -> list[Any]:
    """Emit a pointer to each row of the (LANE_COUNT, LANE_COUNT) block at view[first_row, first_column]."""
    view_pointers = ViewPointers(builder, view)
    pointers = []
    for offset in range(LANE_COUNT):
        pointers += view_pointers.emit_vector_pointers(builder.add(first_row, INT64(offset)), first_column, VECTOR)
    return pointers
