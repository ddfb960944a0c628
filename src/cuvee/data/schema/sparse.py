"""Sparse matrix input. Its densest columns become numeric columns, and the remainder becomes one term matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from cuvee.data.column import Column, NumericColumn, SparseColumn
from cuvee.data.conversion import to_column
from cuvee.data.schema.base import MIN_SUPPORT_ROW_COUNT, TermMatrix, TermMatrixType
from cuvee.data.schema.context import ParseContext
from cuvee.data.schema.scan import ColumnScan
from cuvee.data.table import RawTable
from cuvee.errors import CuveeError
from cuvee.utils.arrays import Float32Array, IndexArray
from cuvee.utils.limits import MAX_MAGNITUDE, make_infinite_value_error

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

SPARSE_REMAINDER_NAME = "sparse columns"

# A matrix within both limits is converted to dense columns entirely.
_MAX_DENSIFIED_COLUMN_COUNT = 256
_MAX_DENSIFIED_VALUE_COUNT = 20_000_000
# A column with this many nonzero rows, as a fraction and as a count, is always dense, and is not a term.
_DENSE_ROW_FRACTION = 0.25
_DENSE_ROW_COUNT = 10
# The densest columns are extracted too, unless they are nearly empty.
_MAX_DENSEST_COLUMN_COUNT = 48
_NEARLY_EMPTY_ROW_FRACTION = 0.01
_NEARLY_EMPTY_ROW_COUNT = 5

_MIN_TERM_MAGNITUDE = 1e-300  # prevents a division by zero
_MAX_SCALED_VALUE = 1e6


@dataclass(frozen=True)
class SparseType(TermMatrixType):
    """The remainder of a sparse matrix. Its column holds the whole matrix, and its terms are matrix columns."""

    name: ClassVar[str] = "sparse"
    is_additive: ClassVar[bool] = True

    column_indices: IndexArray = field(default_factory=lambda: np.empty(0, np.int64), compare=False)
    """The matrix columns that are terms, in ascending order."""
    term_scales: Any = field(default_factory=lambda: np.empty(0), compare=False)

    @classmethod
    def infer(cls, name: str, column: Column, context: ParseContext) -> tuple[Self, ColumnScan]:
        return cls(), ColumnScan(column)

    def scan(self, column: Column, context: ParseContext) -> ColumnScan:
        return ColumnScan(column)

    def coerce(self, name: str, scan: ColumnScan, context: ParseContext) -> Column:
        matrix = _get_matrix(scan.column)
        invalid_indices = np.flatnonzero(np.abs(matrix.data) > MAX_MAGNITUDE)
        if len(invalid_indices):
            raise make_infinite_value_error(f"x{matrix.indices[invalid_indices[0]]}")
        return scan.column

    def to_series(self, column: Column, source: Any) -> Any:
        raise TypeError("A sparse matrix cannot be converted to a series.")

    def fit_terms(self, column: Column, max_term_count: int) -> Self:
        """Select the most frequent columns that are not dense, and fit their scales.

        Columns of large magnitude are scaled down to the median magnitude, and then rows to a typical norm of 1.
        """
        matrix = _get_matrix(column)
        row_count = len(column)
        column_indices, entry_codes, nonzero_counts = np.unique(matrix.indices, return_inverse=True, return_counts=True)
        eligible_mask = (nonzero_counts >= MIN_SUPPORT_ROW_COUNT) & ~_compute_dense_mask(nonzero_counts, row_count)
        eligible_indices = np.flatnonzero(eligible_mask)
        frequency_order = np.argsort(-nonzero_counts[eligible_indices], kind="stable")
        selected_indices = np.sort(eligible_indices[frequency_order[:max_term_count]])
        if not len(selected_indices):
            return self
        magnitude_sums = np.bincount(entry_codes, weights=np.abs(np.nan_to_num(matrix.data)))
        magnitudes = (magnitude_sums / nonzero_counts)[selected_indices]
        scales = 1 / np.maximum(magnitudes, max(float(np.median(magnitudes)), _MIN_TERM_MAGNITUDE))
        typical_norm = np.sqrt(np.square(magnitudes * scales) @ nonzero_counts[selected_indices] / row_count)
        scales /= typical_norm or 1
        return replace(self, column_indices=column_indices[selected_indices].astype(np.int64), term_scales=scales)

    def build_term_matrix(self, column: Column) -> TermMatrix:
        """Return the scaled term columns, in which a missing value counts as zero."""
        matrix = _slice_columns(_get_matrix(column), self.column_indices)
        scaled_values = np.nan_to_num(matrix.data * self.term_scales[matrix.indices])
        matrix.data = scaled_values.clip(-_MAX_SCALED_VALUE, _MAX_SCALED_VALUE).astype(np.float32)
        return TermMatrix(matrix, np.arange(len(column)))

    def compute_mean_row_size(self, column: Column) -> float:
        return float(_get_matrix(column).nnz / len(column))

    def make_empty_column(self, column_count: int) -> Column:
        from scipy.sparse import csr_array

        return SparseColumn(csr_array((1, column_count)))

    def find_top_terms(self, weights: Float32Array, count: int) -> list[list[str]]:
        top_indices = np.argsort(-weights.T, kind="stable")[:, :count]
        return [
            [f"x{self.column_indices[index]}" for index in term_indices if score_weights[index] > 0]
            for term_indices, score_weights in zip(top_indices, weights.T, strict=True)
        ]

    def is_valid(self) -> bool:
        is_ascending = self.column_indices.ndim == 1 and (np.diff(self.column_indices, prepend=-1) > 0).all()
        return bool(is_ascending) and self.has_valid_scales(len(self.column_indices))

    def build_onnx_product(self, values: "OnnxTensor", weights: Float32Array) -> "OnnxTensor":
        term_values = values.select_columns(self.column_indices)
        filled_values = term_values.apply("IsNaN").apply("Where", 0.0, term_values)
        scaled_values = (filled_values * self.term_scales).clip(-_MAX_SCALED_VALUE, _MAX_SCALED_VALUE)
        term_counts = term_values.apply("Equal", 0.0).apply("Not").to_float32().apply("ReduceSum", [1])
        return values.graph.concatenate_columns([scaled_values.to_float32() @ weights, term_counts])


def _get_matrix(column: Column) -> Any:
    assert isinstance(column, SparseColumn)
    return column.data


def _slice_columns(matrix: Any, column_indices: IndexArray) -> Any:
    """Return `matrix[:, column_indices]` for a CSR matrix and sorted indices, in time independent of its width."""
    new_indices = np.searchsorted(column_indices, matrix.indices)
    retained_mask = np.append(column_indices, -1)[new_indices] == matrix.indices
    row_starts = np.concatenate([[0], retained_mask.cumsum()])[matrix.indptr]
    shape = (matrix.shape[0], len(column_indices))
    return type(matrix)((matrix.data[retained_mask], new_indices[retained_mask], row_starts), shape)


def _compute_dense_mask(nonzero_counts: IndexArray, row_count: int) -> Any:
    """Return which columns, with `nonzero_counts` among `row_count` rows, are too dense to be terms."""
    return nonzero_counts >= max(_DENSE_ROW_FRACTION * row_count, _DENSE_ROW_COUNT)


def _find_dense_column_indices(matrix: Any) -> list[int]:
    """Return the columns of a wide `matrix` to extract as numeric columns, in ascending order."""
    row_count = matrix.shape[0]
    column_indices, nonzero_counts = np.unique(matrix.indices, return_counts=True)
    count_threshold = max(_NEARLY_EMPTY_ROW_FRACTION * row_count, _NEARLY_EMPTY_ROW_COUNT)
    if len(nonzero_counts) > _MAX_DENSEST_COLUMN_COUNT:
        count_threshold = max(count_threshold, np.sort(nonzero_counts)[-_MAX_DENSEST_COLUMN_COUNT - 1])
    selected_mask = (nonzero_counts > count_threshold) | _compute_dense_mask(nonzero_counts, row_count)
    return list(column_indices[selected_mask].tolist())


def extract_dense_columns(raw_table: RawTable) -> tuple[RawTable, int]:
    """Convert a sparse training matrix to columns, and return them with the value of `Schema.sparse_column_count`.

    A narrow matrix is converted entirely. A wide one gives its densest columns, then SPARSE_REMAINDER_NAME.
    A table that is not sparse is returned unchanged.
    """
    if (matrix := raw_table.sparse_matrix) is None:
        return raw_table, 0
    row_count, column_count = matrix.shape
    is_narrow = column_count <= _MAX_DENSIFIED_COLUMN_COUNT and row_count * column_count <= _MAX_DENSIFIED_VALUE_COUNT
    dense_indices = range(column_count) if is_narrow else _find_dense_column_indices(matrix)
    index_by_name: dict[str, int | None] = {f"x{index}": index for index in dense_indices}
    if not is_narrow:
        index_by_name[SPARSE_REMAINDER_NAME] = None
    columns = select_matrix_columns(matrix, index_by_name)
    dense_table = RawTable(
        column_names=list(columns),
        has_column_names=False,
        row_count=row_count,
        native_columns=list(columns.values()),
        column_converter=to_column,
    )
    return dense_table, 0 if is_narrow else column_count


def select_matrix_columns(matrix: Any, index_by_name: Mapping[str, int | None]) -> dict[str, Column]:
    """Return dense columns of `matrix` by name. The indices must ascend, and None selects the whole sparse matrix."""
    column_indices = np.array([index for index in index_by_name.values() if index is not None], np.int64)
    dense_columns = iter(_slice_columns(matrix, column_indices).toarray(order="F").T)
    return {
        name: SparseColumn(matrix) if index is None else NumericColumn(next(dense_columns))
        for name, index in index_by_name.items()
    }


def to_csr_matrix(raw_table: RawTable) -> Any:
    """Return `raw_table` as a CSR matrix. Raise CuveeError if a column is not numeric."""
    from scipy.sparse import csr_array

    if raw_table.sparse_matrix is not None:
        return raw_table.sparse_matrix
    values = np.empty((len(raw_table.column_names), raw_table.row_count))
    for index, name in enumerate(raw_table.column_names):
        column = raw_table.get_column(index)
        if isinstance(column, NumericColumn):
            values[index] = column.values
            continue
        values[index] = column.parse_floats()
        if (np.isnan(values[index]) & column.match_pattern(r"\S")).any():
            raise CuveeError(f"The model was trained on a sparse matrix, but column {name!r} does not hold numbers.")
    return csr_array(values.T)
