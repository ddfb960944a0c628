"""A text or sparse column as a few numbers: ridge scores for the targets, leading components and a term count."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from cuvee.data.schema.base import TermMatrix, TermMatrixType
from cuvee.data.schema.schema import Schema
from cuvee.features.category_encoder import CategoryEncoder
from cuvee.features.transformers.base import Feature, FeatureTransformer, FitContext
from cuvee.features.transformers.inputs import TransformerInputs
from cuvee.utils.arrays import Float32Array
from cuvee.utils.invariants import check_finite, check_invariant, check_shape

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor


@dataclass(frozen=True)
class TermProjection(FeatureTransformer):
    """The product of a column's term matrix with `weights`, followed by each row's number of terms.

    `fit_term_projection` learns the weights. That is slow, so it runs once, however often a table is encoded.
    """

    reads_strings: ClassVar[bool] = True

    column: str
    weights: Float32Array
    """Shape (terms, scores + components)."""
    output_indices: list[int]
    """The model outputs that the first scores predict. Any further scores predict residuals or interactions."""
    component_count: int
    training_values: Float32Array | None = field(default=None, repr=False)
    """Shape (features, training rows), with out-of-fold scores. `fit_transform` returns a copy without them."""

    @property
    def source_columns(self) -> list[str]:
        return [self.column]

    @property
    def score_count(self) -> int:
        return int(self.weights.shape[1]) - self.component_count

    @property
    def features(self) -> list[Feature]:
        scores = [Feature(f"score {index}", self.column) for index in range(self.score_count)]
        # Binning the components would only slow the networks.
        components = [
            Feature(f"component {index}", self.column, is_binned=False) for index in range(self.component_count)
        ]
        return [*scores, *components, Feature("terms", self.column)]

    def fit_transform(self, context: FitContext) -> tuple[Self, Float32Array]:
        assert self.training_values is not None
        return replace(self, training_values=None), self.training_values

    def get_column_type(self, schema: Schema) -> TermMatrixType:
        column_type = schema.column_types[self.column]
        assert isinstance(column_type, TermMatrixType)
        return column_type

    def transform(self, inputs: TransformerInputs) -> Float32Array:
        term_matrix = self.get_column_type(inputs.schema).build_term_matrix(inputs.get_column(self.column))
        return self.transform_term_matrix(term_matrix)

    def transform_term_matrix(self, term_matrix: TermMatrix) -> Float32Array:
        """Compute the features, of shape (features, rows), from the column's term matrix."""
        products = (term_matrix.matrix @ self.weights).T
        term_counts = np.diff(term_matrix.matrix.indptr).astype(np.float32)
        return np.asarray(np.vstack([products, term_counts])[:, term_matrix.codes])

    def to_onnx(self, inputs: TransformerInputs) -> "list[OnnxTensor]":
        column_type = self.get_column_type(inputs.schema)
        values = column_type.build_onnx_product(inputs.get_column(self.column), self.weights).to_float64()
        return [values.select_columns([index]) for index in range(len(self.features))]

    def validate(self, schema: Schema, category_encoders: Mapping[str, CategoryEncoder]) -> None:
        name = f"the term projection of {self.column!a}"
        has_terms = isinstance(schema.column_types.get(self.column), TermMatrixType)
        check_invariant(has_terms, f"{name} needs a text or sparse column")
        term_count = len(self.get_column_type(schema).term_scales)
        check_invariant(term_count, f"{name} has no terms; expected at least one")
        check_shape(f"weights in {name}", self.weights, (term_count, "feature_count"))
        check_finite(f"weights in {name}", self.weights)
        check_invariant(self.component_count >= 0, f"{name} has {self.component_count} components; expected 0 or more")
        check_invariant(
            0 < len(set(self.output_indices)) == len(self.output_indices) <= self.score_count,
            f"{name} has {len(self.output_indices)} output indices; expected 1 to {self.score_count} distinct ones",
        )
