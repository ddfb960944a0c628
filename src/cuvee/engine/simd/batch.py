"""Gathering a chunk's rows, in any order, from the dataset into the workspace.

A chunk is the dataset's rows at `row_indices[start : start + row_count]`. An index into `row_indices` is a position.
"""

from typing import Any

from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import jit_inline
from cuvee.engine.simd.memory import load, load_scalar, prefetch, store, store_scalar
from cuvee.engine.simd.tiles import zeros
from cuvee.engine.simd.views import FLOAT32_VIEW, INT32_VIEW, INT64_VIEW, Record, View, build_record_dtype

DATA_RECORD = build_record_dtype(
    row_indices=INT64_VIEW,  # (position_count,): the dataset's rows, in the order in which they are processed
    position_count="i8",
    prefetch_distance="i8",  # in positions; the hardware prefetcher cannot predict shuffled rows
    dense_count="i8",
    dense=FLOAT32_VIEW,  # (dataset rows, dense_count)
    bin_positions=FLOAT32_VIEW,  # (dataset rows, embedded columns): see ops/embedding.py
    sparse_row_offsets=INT64_VIEW,  # this field and the next two are a matrix in CSR format
    sparse_column_indices=INT32_VIEW,
    sparse_values=FLOAT32_VIEW,
    target_count="i8",
    targets=FLOAT32_VIEW,  # (dataset rows, target_count)
    weights=FLOAT32_VIEW,  # (dataset rows,)
)


@jit_inline
def get_prefetch_row(data: Record, position: int) -> Any:
    """Return the dataset row to prefetch while the row at `position` is processed."""
    return load_scalar(data.row_indices, 0, min(position + data.prefetch_distance, data.position_count - 1))


@jit_inline
def gather_inputs(inputs: View, data: Record, start: int, row_count: int) -> None:
    """Copy a chunk's dense columns to `inputs` (row_count, dense_count)."""
    column_count = data.dense_count
    for row in range(row_count):
        data_row = load_scalar(data.row_indices, 0, start + row)
        prefetch_row = get_prefetch_row(data, start + row)
        prefetch(data.dense, prefetch_row, column_count - 1)
        if column_count < LANE_COUNT:
            prefetch(data.dense, prefetch_row, 0)
            for column in range(column_count):
                store_scalar(inputs, row, column, load_scalar(data.dense, data_row, column))
            continue
        for offset in range(0, column_count, LANE_COUNT):
            column = min(offset, column_count - LANE_COUNT)  # the last vector overlaps, to stay within the row
            prefetch(data.dense, prefetch_row, column)
            store(inputs, row, column, load(data.dense, data_row, column))


@jit_inline
def gather_targets(loss: Record, data: Record, start: int, row_count: int) -> None:
    """Copy a chunk's targets to `loss.targets` (target_count, row_count) and its weights to `loss.weights`.

    The weights are zero-padded to a full vector.
    """
    last_vector_start = max(row_count - 1, 0) // LANE_COUNT * LANE_COUNT
    store(loss.weights, 0, last_vector_start, zeros(1, 1))
    for row in range(row_count):
        data_row = load_scalar(data.row_indices, 0, start + row)
        store_scalar(loss.weights, 0, row, load_scalar(data.weights, 0, data_row))
        for column in range(data.target_count):
            store_scalar(loss.targets, column, row, load_scalar(data.targets, data_row, column))
