"""The matrix product, with a fused elementwise epilogue. Nearly all of training's arithmetic is in `_compute_tile`.

A `prototype` argument is a tile whose values are unused. Its type fixes the tile shape at compile time.
"""

from typing import Any, NamedTuple

import numpy as np

from cuvee.engine.ops.activations import hard_swish, leaky_relu
from cuvee.engine.simd.bfloat16 import ProductShape, pack_operands
from cuvee.engine.simd.host import HAS_32_REGISTERS, LANE_COUNT
from cuvee.engine.simd.jit import inline_ir, jit_inline, jit_internal
from cuvee.engine.simd.memory import load, load_tile, store
from cuvee.engine.simd.microkernels import add_outer_product, add_packed_outer_product, for_each_vector, transpose_block
from cuvee.engine.simd.tiles import Tile, fma, get_tile_shape, sum_lanes, sum_tile_rows, zeros
from cuvee.engine.simd.views import Record, View

# An epilogue is applied to a finished tile while it is still in registers.
NO_EPILOGUE = 0
LEAKY_RELU_EPILOGUE = 1  # also writes `derivatives`
HARD_SWISH_EPILOGUE = 2  # also writes `derivatives`
DERIVATIVE_EPILOGUE = 3  # multiplies by `derivatives`

_WIDE_TILE_COLUMN_COUNT = 4 * LANE_COUNT


class Product(NamedTuple):
    """The arguments of out = epilogue(addend + left @ right). `addend` may be `out` itself."""

    out: View  # (row_count, column_count)
    addend: View  # (row_count, column_count)
    left: View  # (row_count, inner_count)
    right: View  # (inner_count, column_count)
    inner_count: int
    derivatives: View  # (row_count, column_count)
    epilogue: int
    leak: float


@inline_ir
def matmul(out: View, left: View, right: View, shape: ProductShape, addend: View) -> None:
    """Compute out = addend + left @ right in float32."""
    product = Product(
        out=out,
        addend=addend,
        left=left,
        right=right,
        inner_count=shape[1],
        derivatives=addend,  # unused
        epilogue=NO_EPILOGUE,
        leak=0.0,
    )
    _compute_product(product, shape[0], shape[2], np.bool_(False))


@inline_ir
def matmul_with_derivatives(
    out: View, left: View, right: View, derivatives: View, shape: ProductShape, zero_matrix: View
) -> None:
    """Compute out = (left @ right) * derivatives in float32."""
    product = Product(
        out=out,
        addend=zero_matrix,
        left=left,
        right=right,
        inner_count=shape[1],
        derivatives=derivatives,
        epilogue=DERIVATIVE_EPILOGUE,
        leak=0.0,
    )
    _compute_product(product, shape[0], shape[2], np.bool_(False))


@jit_internal
def compute_mixed_precision_product(packing: Record, product: Product, row_count: int, column_count: int) -> None:
    """Compute `product`. If `packing.is_bfloat16` is set, round its operands to bfloat16 first."""
    out, addend, left, right, inner_count, derivatives, epilogue, leak = product
    if packing.is_bfloat16:
        packed_left, packed_right = pack_operands(packing, left, right, (row_count, inner_count, column_count))
        pair_count = (inner_count + 1) // 2
        product = Product(out, addend, packed_left, packed_right, pair_count, derivatives, epilogue, leak)
    _compute_product(product, row_count, column_count, packing.is_bfloat16 != 0)


@jit_internal
def _compute_product(product: Product, row_count: int, column_count: int, is_packed: Any) -> None:
    """Compute the first `row_count` rows and `column_count` columns of `product`, rounded up to full vectors.

    The outer loop is over columns, so that a panel of `right` stays in the cache while every row uses it.
    """
    # Tiles have 6 rows. Up to 4 remaining rows cost less in 2-row tiles than in one more 6-row tile.
    tail_row = row_count if row_count % 6 == 5 else row_count - row_count % 6
    column: Any = np.int64(0)  # for a literal 0, Numba would compile every panel a second time
    first_row = column
    while column < column_count:
        vector_count = (column_count - column + LANE_COUNT - 1) // LANE_COUNT
        if vector_count == 1:
            _compute_panel(zeros(8, 1), product, first_row, row_count, column, is_packed)
            column += LANE_COUNT
        elif vector_count == 2 or not HAS_32_REGISTERS:
            _compute_panel(zeros(6, 2), product, first_row, tail_row, column, is_packed)
            _compute_panel(zeros(2, 2), product, tail_row, row_count, column, is_packed)
            column += 2 * LANE_COUNT
        elif HAS_32_REGISTERS:  # a compile-time constant, so other targets do not compile this branch
            if vector_count == 3 or vector_count == 5:
                _compute_panel(zeros(6, 3), product, first_row, tail_row, column, is_packed)
                _compute_panel(zeros(2, 3), product, tail_row, row_count, column, is_packed)
                column += 3 * LANE_COUNT
            else:
                _compute_panel(zeros(6, 4), product, first_row, tail_row, column, is_packed)
                _compute_panel(zeros(2, 4), product, tail_row, row_count, column, is_packed)
                column += 4 * LANE_COUNT


@jit_internal
def _compute_panel(
    prototype: Tile, product: Product, start_row: int, stop_row: int, column: int, is_packed: Any
) -> None:
    """Compute out[start_row:stop_row], for one tile's width from `column`."""
    for row in range(start_row, stop_row, get_tile_shape(prototype)[0]):
        _compute_tile(prototype, product, row, column, stop_row, is_packed)


@inline_ir
def _compute_tile(prototype: Tile, product: Product, row: int, column: int, row_count: int, is_packed: Any) -> None:
    """Compute the tile at out[row, column]. Its sums stay in registers until the epilogue stores them."""
    z = load_tile(prototype, product.addend, row, column, row_count)
    if is_packed:
        for k in range(product.inner_count):
            z = add_packed_outer_product(z, product.left, product.right, k, row, column, row_count)
    else:
        for k in range(product.inner_count):
            z = add_outer_product(z, product.left, product.right, k, row, column, row_count)
    if product.epilogue == LEAKY_RELU_EPILOGUE:
        _store_leaky_relu(z, product, row, column, row_count)
    elif product.epilogue == HARD_SWISH_EPILOGUE:
        _store_hard_swish(z, product, row, column, row_count)
    elif product.epilogue == DERIVATIVE_EPILOGUE:
        _store_times_derivatives(z, product, row, column, row_count)
    else:
        _store_unchanged(z, product, row, column, row_count)


@for_each_vector
def _store_leaky_relu(z: Tile, product: Product, row: int, column: int) -> None:
    value, derivative = leaky_relu(z, product.leak)
    store(product.out, row, column, value)
    store(product.derivatives, row, column, derivative)


@for_each_vector
def _store_hard_swish(z: Tile, product: Product, row: int, column: int) -> None:
    value, derivative = hard_swish(z)
    store(product.out, row, column, value)
    store(product.derivatives, row, column, derivative)


@for_each_vector
def _store_times_derivatives(z: Tile, product: Product, row: int, column: int) -> None:
    store(product.out, row, column, z * load(product.derivatives, row, column))


@for_each_vector
def _store_unchanged(z: Tile, product: Product, row: int, column: int) -> None:
    store(product.out, row, column, z)


@jit_inline
def compute_single_row_product(product: Product, column_count: int) -> None:
    """Compute a `product` of one row, for which selecting and calling panels would cost more than the arithmetic."""
    wide_count = count_wide_columns(column_count)
    _compute_row_tiles(zeros(1, 4), product, 0, wide_count)
    _compute_row_tiles(zeros(1, 1), product, wide_count, column_count)


@jit_inline
def _compute_row_tiles(prototype: Tile, product: Product, start_column: int, stop_column: int) -> None:
    for column in range(start_column, stop_column, get_tile_shape(prototype)[1]):
        _compute_tile(prototype, product, 0, column, 1, False)


@jit_inline
def count_wide_columns(column_count: int) -> int:
    """Return how many leading columns, including the last vector's padding, fill tiles that are four vectors wide."""
    return (column_count + LANE_COUNT - 1) // _WIDE_TILE_COLUMN_COUNT * _WIDE_TILE_COLUMN_COUNT


@jit_internal
def transpose_matrix(target: View, source: View, row_count: int, column_count: int) -> None:
    """Set target = source[:row_count, :column_count].T, with both counts rounded up to full vectors."""
    for column in range(0, column_count, LANE_COUNT):
        for row in range(0, row_count, LANE_COUNT):
            transpose_block(target, source, row, column)


@jit_inline
def dot_rows(left: View, left_row: int, right: View, right_row: int, length: int) -> Any:
    """Return left[left_row, :length] @ right[right_row, :length]. The padding must be zero."""
    sums = zeros(1, 1)
    for column in range(0, length, LANE_COUNT):
        sums = fma(load(left, left_row, column), load(right, right_row, column), sums)
    return sum_lanes(sums)


@jit_inline
def dot_row_block(left: View, row: int, right: View, length: int) -> Tile:
    """Return left[row : row + LANE_COUNT, :length] @ right[0, :length] as a vector. The padding must be zero."""
    sums = zeros(LANE_COUNT, 1)
    for column in range(0, length, LANE_COUNT):
        sums = fma(load_tile(sums, left, row, column, row + LANE_COUNT), load(right, 0, column), sums)
    return sum_tile_rows(sums)
