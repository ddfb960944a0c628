"""A bounded set of hashes that can recognize a training row, but from which no row can be reconstructed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuvee.data.column import NumericColumn
from cuvee.data.schema.schema import Table
from cuvee.features.row_hashing import hash_rows

_MAX_TABLE_ROW_COUNT = 250_000
# A matrix is sampled more sparsely, because an MLP's whole fit may take only milliseconds.
_MAX_MATRIX_ROW_COUNT = 1000
_MAX_MATRIX_COLUMN_COUNT = 24
_MAX_MATRIX_DUPLICATE_FRACTION = 0.25


@dataclass(frozen=True)
class RowFingerprints:
    """The sorted 32-bit `hashes` of `sample_fraction` of the training rows, over the columns `column_indices`."""

    column_indices: list[int]
    hashes: NDArray[np.uint32]
    sample_fraction: float
    is_low_cardinality: bool
    """Whether rows are equal by chance, so that a matching hash does not identify a training row."""
    checksum: int
    """The sum of all the training rows' hashes, which can still recognize a low-cardinality table as a whole."""

    def compute_row_hashes(self, table: Table) -> NDArray[np.uint64]:
        """Hash the rows of `table`, which must have been coerced to the model's schema."""
        return _hash_columns(table, self.column_indices)

    def match_training_rows(self, row_hashes: NDArray[np.uint64]) -> NDArray[np.bool_]:
        """Return a mask of the rows, passed as their `compute_row_hashes`, that duplicate training rows."""
        hashes = _truncate_hashes(row_hashes)
        if self.is_low_cardinality:
            return np.full(len(hashes), _compute_checksum(hashes) == self.checksum)
        return np.isin(hashes, self.hashes)


def build_table_fingerprints(table: Table, column_names: list[str], is_low_cardinality: bool) -> RowFingerprints:
    """Hash evenly spaced rows of `table` on `column_names`. If `is_low_cardinality`, store only the checksum."""
    indices_by_name = {name: index for index, name in enumerate(table.schema.column_names)}
    column_indices = [indices_by_name[name] for name in column_names]
    hashes = _truncate_hashes(_hash_columns(table, column_indices))
    if is_low_cardinality:
        sampled_hashes = hashes[:0]
        sample_fraction = 1.0
    else:
        sampled_hashes = hashes[:: math.ceil(len(table) / _MAX_TABLE_ROW_COUNT)]
        sample_fraction = len(sampled_hashes) / len(table)
    return RowFingerprints(
        column_indices=column_indices,
        hashes=np.sort(sampled_hashes),
        sample_fraction=sample_fraction,
        is_low_cardinality=is_low_cardinality or not column_indices,
        checksum=_compute_checksum(hashes),
    )


def build_matrix_fingerprints(X: Any) -> RowFingerprints | None:
    """Hash a sample of the rows and columns of `X`, or return None if it is sparse or many of those rows are equal."""
    if not isinstance(X, np.ndarray):
        return None
    row_count, column_count = X.shape
    sample = X[:: math.ceil(row_count / _MAX_MATRIX_ROW_COUNT)]
    column_indices = list(range(0, column_count, math.ceil(column_count / _MAX_MATRIX_COLUMN_COUNT)))
    columns = (NumericColumn(sample[:, index]) for index in column_indices)
    hashes = np.sort(_truncate_hashes(hash_rows(columns, len(sample))))
    if np.count_nonzero(hashes[1:] == hashes[:-1]) > _MAX_MATRIX_DUPLICATE_FRACTION * len(sample):
        return None
    return RowFingerprints(column_indices, hashes, len(sample) / row_count, is_low_cardinality=False, checksum=0)


def _hash_columns(table: Table, column_indices: list[int]) -> NDArray[np.uint64]:
    return hash_rows((table.columns[table.schema.column_names[index]] for index in column_indices), len(table))


def _truncate_hashes(hashes: NDArray[np.uint64]) -> NDArray[np.uint32]:
    return (hashes >> np.uint64(32)).astype(np.uint32)


def _compute_checksum(hashes: NDArray[np.uint32]) -> int:
    return int(hashes.sum(dtype=np.uint64))
