"""The interface of a feature transformer, which computes numeric features from some of a table's columns."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cuvee.data.schema.schema import Schema, Table
from cuvee.features.category_encoder import CategoryEncoder
from cuvee.features.transformers.inputs import RowInputs, TransformerInputs
from cuvee.utils.arrays import Float64Array
from cuvee.utils.invariants import check_invariant

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

FeatureValues: TypeAlias = NDArray[Any] | Sequence[NDArray[Any]]
"""Shape (features, rows), with NaN for missing values. A list of vectors avoids a copy."""


class Feature(NamedTuple):
    """The description of one output of a transformer."""

    name: str
    column: str | None = None
    """The column that it represents, or None for an engineered feature, which reports list under `name`."""
    has_training_range: bool = False
    """Whether it is the column's own value, so that new rows can lie outside the training range."""
    is_timestamp: bool = False
    is_binned: bool = True
    """Whether networks get a binned embedding of it, in addition to its scaled value."""


@dataclass(frozen=True)
class FitContext:
    """The training rows, and the settings that transformers are proposed and fitted with."""

    table: Table
    inputs: TransformerInputs
    """The columns of `table`."""
    targets: Float64Array
    """Shape (targets, rows), centered: the values whose means a target encoding takes."""
    weights: Float64Array
    """Shape (rows,), with mean 1."""
    folds: NDArray[np.integer]
    """Shape (rows,). A row's training features must not depend on the targets of its own fold."""
    category_encoders: Mapping[str, CategoryEncoder]
    min_category_counts: Mapping[str, int]
    """The rows that a category needs to be retained, for the columns that have their own minimum."""
    monotonic_columns: Collection[str]
    drop_date_trend: bool


class FeatureTransformer(ABC):
    """An immutable function from `source_columns` to `features`, with any state that was fitted on training rows.

    A subclass implements `source_columns`, `features`, `transform` and `to_onnx`. The encoder then scales and bins its
    outputs, and single rows, explanations and ONNX export need no further code.
    """

    reads_strings: ClassVar[bool] = False
    """Whether it reads text that the model keeps no distribution of. Background data then samples its outputs."""

    @property
    @abstractmethod
    def source_columns(self) -> Sequence[str]:
        """The names of the columns that it reads."""

    @property
    @abstractmethod
    def features(self) -> Sequence[Feature]:
        """The description of each output, in the order of `transform`."""

    @classmethod
    def propose(cls, context: FitContext) -> Sequence[Self]:
        """Return the unfitted transformers that a table gets by default, if the class is in the registry."""
        return []

    def fit_transform(self, context: FitContext) -> tuple[Self, FeatureValues] | None:
        """Return a fitted copy and its features for the training rows, or None if it does not apply to them.

        A transformer that uses the targets must return out-of-fold features, which differ from those of `transform`.
        """
        return self, self.transform(context.inputs)

    @abstractmethod
    def transform(self, inputs: TransformerInputs) -> FeatureValues:
        """Compute the features, of shape (features, rows). A row's values must not depend on the other rows."""

    def transform_row(self, row: RowInputs) -> Sequence[float]:
        """Compute the features of one row, exactly as `transform` does. Override it only for speed."""
        return [values.item() for values in self.transform(row)]

    @abstractmethod
    def to_onnx(self, inputs: TransformerInputs) -> "Sequence[OnnxTensor]":
        """Add `transform` to the graph, and return a float64 tensor of shape (rows, 1) for each feature."""

    def distribute_attributions(
        self, attributions: Float64Array, inputs: TransformerInputs, reference: TransformerInputs
    ) -> Iterable[tuple[str, Float64Array]]:
        """Divide the attributions of engineered features among the source columns, by default equally.

        `attributions` has shape (outputs, features, rows) and is relative to the one row of `reference`.
        The result pairs each column's name with an array of shape (outputs, rows).
        """
        per_column = attributions.sum(axis=1) / len(self.source_columns)
        return [(name, per_column) for name in self.source_columns]

    def validate(self, schema: Schema, category_encoders: Mapping[str, CategoryEncoder]) -> None:
        """Raise ValueError if the state that was loaded from a file is inconsistent with the model's columns."""
        for name in self.source_columns:
            check_invariant(name in schema.column_types, f"a feature reads column {name!a}, which is not in use")


def check_numeric_sources(transformer: FeatureTransformer, schema: Schema) -> None:
    """Raise ValueError unless every source column of `transformer` holds numbers or dates."""
    for name in transformer.source_columns:
        is_numeric = name in schema.column_types and schema.column_types[name].all_feature_names
        check_invariant(is_numeric, f"{type(transformer).__name__} reads column {name!a}; expected numbers or dates")
