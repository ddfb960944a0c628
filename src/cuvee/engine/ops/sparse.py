"""The first layer's sparse inputs. A nonzero entry costs one row of weights, and a zero costs nothing."""

from typing import TypeAlias

from cuvee.engine.ops.matmul import count_wide_columns
from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import jit_inline, jit_internal
from cuvee.engine.simd.memory import load_scalar, load_tile, prefetch, store
from cuvee.engine.simd.tiles import Tile, fma, get_tile_shape, zeros
from cuvee.engine.simd.views import FLOAT32_VIEW, Record, build_record_dtype

Range: TypeAlias = tuple[int, int]
"""(start, stop)"""

SPARSE_RECORD = build_record_dtype(
    column_count="i8",
    weights=FLOAT32_VIEW,  # (column_count, width): the last rows of the first layer's weights
    bias=FLOAT32_VIEW,  # (width,): the first layer's bias
    weight_gradient=FLOAT32_VIEW,  # (column_count, width)
)

# Prefetch distances, in positions. A row's offset must be in the cache before its entries can be prefetched.
_OFFSET_PREFETCH_DISTANCE = 16
_ENTRY_PREFETCH_DISTANCE = 8


@jit_internal
def sparse_forward(sparse: Record, layer: Record, data: Record, start: int, row_count: int) -> None:
    """Compute addend = bias + sparse inputs @ weights, to which the dense product is then added.

    Reads:  the chunk's rows of the CSR matrix, weights (column_count, width), bias (width,)
    Writes: layer.addend (row_count, width)
    """
    wide_count = count_wide_columns(layer.width)  # a wide tile reads each entry once for four vectors
    for row in range(row_count):
        entry_range = _get_entry_range(data, start + row)
        _gather_weights(zeros(1, 4), sparse, layer, data, row, entry_range, (0, wide_count))
        _gather_weights(zeros(1, 1), sparse, layer, data, row, entry_range, (wide_count, layer.width))


@jit_internal
def sparse_backward(
    sparse: Record, layer: Record, data: Record, start: int, row_count: int, is_accumulating: bool
) -> None:
    """Compute dL/dweights = (sparse inputs)ᵀ δ.

    Reads:  the chunk's rows of the CSR matrix, layer.output.deltas (row_count, width)
    Writes: weight_gradient (column_count, width)
    """
    if not is_accumulating:
        for column in range(sparse.column_count):
            for unit in range(0, layer.width, LANE_COUNT):
                store(sparse.weight_gradient, column, unit, zeros(1, 1))
    wide_count = count_wide_columns(layer.width)
    for row in range(row_count):
        entry_range = _get_entry_range(data, start + row)
        _scatter_deltas(zeros(1, 4), sparse, layer, data, row, entry_range, (0, wide_count))
        _scatter_deltas(zeros(1, 1), sparse, layer, data, row, entry_range, (wide_count, layer.width))


@jit_inline
def _get_entry_range(data: Record, position: int) -> Range:
    """Return the range of CSR entries of the row at `position`, and prefetch later rows, which are shuffled."""
    last_position = data.position_count - 1
    far_row = load_scalar(data.row_indices, 0, min(position + _OFFSET_PREFETCH_DISTANCE, last_position))
    prefetch(data.sparse_row_offsets, 0, far_row)
    near_row = load_scalar(data.row_indices, 0, min(position + _ENTRY_PREFETCH_DISTANCE, last_position))
    prefetch(data.sparse_column_indices, 0, load_scalar(data.sparse_row_offsets, 0, near_row))
    data_row = load_scalar(data.row_indices, 0, position)
    return load_scalar(data.sparse_row_offsets, 0, data_row), load_scalar(data.sparse_row_offsets, 0, data_row + 1)


@jit_inline
def _gather_weights(
    prototype: Tile, sparse: Record, layer: Record, data: Record, row: int, entry_range: Range, unit_range: Range
) -> None:
    """Set addend[row] = bias + sum of value * weights[column] over one row's entries, for a range of units."""
    for unit in range(unit_range[0], unit_range[1], get_tile_shape(prototype)[1]):
        z = load_tile(prototype, sparse.bias, 0, unit, 1)
        for entry in range(entry_range[0], entry_range[1]):
            column = load_scalar(data.sparse_column_indices, 0, entry)
            weights = load_tile(prototype, sparse.weights, column, unit, sparse.column_count)
            z = fma(weights, load_scalar(data.sparse_values, 0, entry), z)
        store(layer.addend, row, unit, z)


@jit_inline
def _scatter_deltas(
    prototype: Tile, sparse: Record, layer: Record, data: Record, row: int, entry_range: Range, unit_range: Range
) -> None:
    """Add value * deltas[row] to weight_gradient[column] for each of one row's entries, for a range of units."""
    for unit in range(unit_range[0], unit_range[1], get_tile_shape(prototype)[1]):
        delta = load_tile(prototype, layer.output.deltas, row, unit, row + 1)
        for entry in range(entry_range[0], entry_range[1]):
            column = load_scalar(data.sparse_column_indices, 0, entry)
            value = load_scalar(data.sparse_values, 0, entry)
            gradient = load_tile(prototype, sparse.weight_gradient, column, unit, sparse.column_count)
            store(sparse.weight_gradient, column, unit, fma(delta, value, gradient))
