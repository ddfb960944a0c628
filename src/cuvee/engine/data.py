"""The arrays on which a network trains and predicts."""

import functools
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuvee.engine.network import Architecture
from cuvee.engine.simd.batch import DATA_RECORD
from cuvee.engine.simd.host import FLOAT32_BYTES
from cuvee.engine.simd.views import FLOATS_PER_CACHE_LINE, allocate_records, set_record_fields
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray

_PREFETCHED_FLOAT_COUNT = 1024  # how far ahead of the current row the kernels prefetch
_ONES = np.broadcast_to(np.float32(1), (1,))  # has a stride of 0, so a kernel reads 1 at any index

# Costs, in dense multiply-adds.
_ROW_OVERHEAD_COST = 2048
_SPARSE_MULTIPLY_ADD_COST = 8


@dataclass(frozen=True)
class SparseRows:
    """A matrix in CSR format: row i has the entries from `row_offsets[i]` to `row_offsets[i + 1]`.

    If `values` is None, every entry is 1.
    """

    row_offsets: IndexArray
    column_indices: NDArray[np.int32]
    values: Float32Array | None = None

    def take(self, row_indices: IndexArray) -> "SparseRows":
        """Return a copy of the rows at `row_indices`."""
        entry_counts = self.row_offsets[row_indices + 1] - self.row_offsets[row_indices]
        row_offsets = np.concatenate([[0], np.cumsum(entry_counts)])
        shifts = self.row_offsets[row_indices] - row_offsets[:-1]
        entry_indices = np.arange(row_offsets[-1]) + np.repeat(shifts, entry_counts)
        return SparseRows(row_offsets, self.column_indices[entry_indices], _take_optional(self.values, entry_indices))


@dataclass(frozen=True)
class ArrayDataset:
    """Float32 arrays with one row per sample."""

    dense: Float32Array
    """(row_count, dense_count), with contiguous rows."""
    sparse: SparseRows | None = None
    targets: Float32Array | None = None
    """(row_count, output_count), or (row_count, 1) class indices."""
    weights: Float32Array | None = None
    """(row_count,)"""
    bin_positions: Float32Array | None = None
    """(row_count, embedded_count): see ops/embedding.py."""

    def __len__(self) -> int:
        return len(self.dense)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the fields only, because the cached `_record` contains memory addresses."""
        return ArrayDataset, tuple(getattr(self, field.name) for field in fields(self))

    def get_weights_or_ones(self) -> Float64Array:
        return np.ones(len(self)) if self.weights is None else self.weights.astype(np.float64)

    def take(self, row_indices: IndexArray) -> "ArrayDataset":
        """Return a copy of the rows at `row_indices`."""
        return ArrayDataset(
            dense=self.dense[row_indices],
            sparse=None if self.sparse is None else self.sparse.take(row_indices),
            targets=_take_optional(self.targets, row_indices),
            weights=_take_optional(self.weights, row_indices),
            bin_positions=_take_optional(self.bin_positions, row_indices),
        )

    def estimate_row_cost(self, architecture: Architecture) -> int:
        """Estimate the duration of one row's forward pass, in dense multiply-adds."""
        entries_per_row = 0 if self.sparse is None else len(self.sparse.column_indices) // max(len(self), 1)
        sparse_cost = _SPARSE_MULTIPLY_ADD_COST * entries_per_row * architecture.hidden_layer_sizes[0]
        return _ROW_OVERHEAD_COST + architecture.multiply_adds_per_row + sparse_cost

    def bind(self, plan: Any, row_indices: IndexArray, architecture: Architecture) -> None:
        """Point `plan` at the rows at `row_indices`. The caller must keep this dataset and `row_indices` alive.

        Raise ValueError if the columns do not match `architecture`, because the kernels check no bounds.
        """
        embedded_count = 0 if self.bin_positions is None else self.bin_positions.shape[1]
        actual = (self.dense.shape[1], embedded_count, self.sparse is not None)
        expected = (architecture.dense_count, architecture.embedded_count, architecture.sparse_count != 0)
        if actual != expected:
            raise ValueError(
                f"The data has (dense_count, embedded_count, has_sparse) = {actual}; the network expects {expected}."
            )
        plan.data = self._record
        set_record_fields(plan.data, row_indices=row_indices, position_count=len(row_indices))

    @functools.cached_property
    def _record(self) -> Any:
        """The `DATA_RECORD` of these arrays, without `row_indices`."""
        dense_count = self.dense.shape[1]
        if self.dense.size and dense_count > 1 and self.dense.strides[1] != FLOAT32_BYTES:
            raise ValueError(f"dense has strides {self.dense.strides}; expected contiguous rows of float32.")
        _, (record,) = allocate_records(DATA_RECORD)
        prefetch_distance = 1 + _PREFETCHED_FLOAT_COUNT // (dense_count + FLOATS_PER_CACHE_LINE)
        set_record_fields(record, dense=self.dense, dense_count=dense_count, prefetch_distance=prefetch_distance)
        if self.bin_positions is not None:
            set_record_fields(record, bin_positions=self.bin_positions)
        if self.sparse is not None:
            set_record_fields(
                record,
                sparse_row_offsets=self.sparse.row_offsets,
                sparse_column_indices=self.sparse.column_indices,
                sparse_values=_ONES if self.sparse.values is None else self.sparse.values,
            )
        if self.targets is not None:
            weights = _ONES if self.weights is None else self.weights
            set_record_fields(record, targets=self.targets, target_count=self.targets.shape[1], weights=weights)
        return record


def _take_optional(array: Float32Array | None, indices: IndexArray) -> Float32Array | None:
    return None if array is None else array[indices]
