"""The interfaces of the column types."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from cuvee.data.column import Column
from cuvee.data.schema.context import ParseContext
from cuvee.data.schema.scan import ColumnScan
from cuvee.utils.arrays import Float32Array, IndexArray

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

MIN_SUPPORT_ROW_COUNT = 3
"""The number of training rows in which a term, a word or a similar value must occur for a model to learn it."""


@dataclass(frozen=True)
class IgnoredColumn:
    """The schema entry of a column that the model does not use."""

    reason: str
    """A phrase for the user, such as "the same in every row"."""


class ColumnType(ABC):
    """The meaning of a column, and the format that it had in training.

    A table is parsed in two passes, because the format of an ambiguous value can depend on the remaining columns.
    First `infer` (in training) or `scan` (afterwards) examines every column. Then `coerce` converts each one.
    """

    name: ClassVar[str]
    all_feature_names: ClassVar[tuple[str, ...]] = ()
    """The numeric features that a column of this type can have."""
    words: tuple[str, ...] = ()
    """The normalized words that recur among numbers or dates. Each has an indicator feature."""
    is_declared: bool = False
    """Whether the user declared this type, so that the column is used even if it resembles an identifier or noise."""

    @property
    def has_onnx_string_input(self) -> bool:
        """Whether an ONNX graph takes the column as strings, not as doubles."""
        return bool(self.words)

    @property
    def passthrough_types(self) -> tuple[type, ...]:
        """The Python types whose values need no coercion, provided that training had such values."""
        return ()

    @classmethod
    @abstractmethod
    def infer(cls, name: str, column: Column, context: ParseContext) -> tuple[Self, ColumnScan] | None:
        """Return the type and the scan of the training `column`, or None if it is not of this type."""

    @abstractmethod
    def scan(self, column: Column, context: ParseContext) -> ColumnScan:
        """Run the first pass over `column`, which may come from any source."""

    @abstractmethod
    def coerce(self, name: str, scan: ColumnScan, context: ParseContext) -> Column:
        """Convert a scanned column to its representation in training. Raise or warn if a value cannot be converted."""

    def finalize_inference(self, name: str, column: Column, context: ParseContext) -> Self:
        """Return this type with the fields that are known only after the training `column` is coerced."""
        return self

    @abstractmethod
    def to_series(self, column: Column, source: Any) -> Any:
        """Return the coerced `column` as a polars series for `read_table`. `source` is the series that it came from."""

    def select_feature_names(self, column: Column, cyclical_only: bool) -> list[str]:
        """Return the numeric features to compute from the training `column`.

        `cyclical_only` excludes the features of a date that could identify a period of time.
        """
        return []

    def compute_feature(self, values: Any, feature_name: str) -> Any:
        """Compute one numeric feature from the coerced `values`."""
        return values

    def with_categories(self, categories: list[str]) -> Self:
        """Return this type, given the `categories` that the model retains."""
        return self

    @abstractmethod
    def is_valid(self) -> bool:
        """Return whether the fields are consistent. This is checked when a model is loaded."""

    def accepts_categories(self, categories: list[str]) -> bool:
        """Return whether the `categories` of a loaded category encoder are valid for this column."""
        return False

    def build_onnx_coercion(self, values: "OnnxTensor", missing_markers: Sequence[str]) -> "OnnxTensor":
        """Build the ONNX equivalent of `coerce`."""
        return values

    def build_onnx_feature(self, values: "OnnxTensor", feature_name: str) -> "OnnxTensor":
        """Build the ONNX equivalent of `compute_feature`."""
        return values

    def build_onnx_category_indices(
        self, values: "OnnxTensor", categories: list[str], missing_markers: Sequence[str]
    ) -> "OnnxTensor":
        """Build the index in `categories` of each of the coerced `values`, or `len(categories)` for an unknown one."""
        raise TypeError(f"A column of type {self.name!r} has no categories.")


class TermMatrix(NamedTuple):
    """The term weights of a column's values. Equal values may have the same row of `matrix`."""

    matrix: Any
    """A SciPy sparse matrix of float32, with a column for each term."""
    codes: IndexArray
    """Shape (rows,): the row of `matrix` for each row of the table."""


class TermMatrixType(ColumnType):
    """A type whose every value has a few of many terms, such as words or the columns of a sparse matrix."""

    term_scales: Float32Array
    """Shape (terms,): the factor by which each term is multiplied."""
    is_additive: ClassVar[bool] = False
    """Whether a row's entries are quantities, so that a target may be their weighted sum."""

    @abstractmethod
    def fit_terms(self, column: Column, max_term_count: int) -> Self:
        """Return this type with up to `max_term_count` terms: the most frequent ones in the training `column`."""

    @abstractmethod
    def build_term_matrix(self, column: Column) -> TermMatrix:
        """Return the scaled weights of the fitted terms in `column`."""

    @abstractmethod
    def compute_mean_row_size(self, column: Column) -> float:
        """Return the mean number of characters, or of stored entries, in a row of `column`."""

    def count_rows_within(self, column: Column, max_size: int) -> int:
        """Return how many average rows of `column` fit in `max_size` characters or stored entries."""
        return int(max_size / (self.compute_mean_row_size(column) + 1))

    @abstractmethod
    def make_empty_column(self, column_count: int) -> Column:
        """Return a column of one row with no terms, for a table of `column_count` columns."""

    @abstractmethod
    def find_top_terms(self, weights: Float32Array, count: int) -> list[list[str]]:
        """Return, for each score, up to `count` terms that raise it most. `weights` has shape (terms, scores)."""

    @abstractmethod
    def build_onnx_product(self, values: "OnnxTensor", weights: Float32Array) -> "OnnxTensor":
        """Build float32 of shape (rows, scores + 1): `term_matrix @ weights`, then each row's count of terms."""

    def has_valid_scales(self, term_count: int) -> bool:
        """Return whether `term_scales` is a vector of `term_count` finite, positive values."""
        scales = self.term_scales
        return scales.shape == (term_count,) and bool((np.isfinite(scales) & (scales > 0)).all())
