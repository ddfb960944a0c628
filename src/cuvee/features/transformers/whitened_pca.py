"""Whitened principal components of numeric columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cuvee.data.schema.schema import Schema
from cuvee.features.category_encoder import CategoryEncoder
from cuvee.features.transformers.base import Feature, FeatureTransformer, check_numeric_sources
from cuvee.features.transformers.inputs import RowInputs, TransformerInputs
from cuvee.utils.arrays import Float64Array
from cuvee.utils.invariants import check_invariant, check_shape

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

_PRODUCTS_PER_BLOCK = 20_000
_DAMPING = 0.1  # added to a component's squared change, which an attribution is divided by


@dataclass(frozen=True)
class WhitenedPCA(FeatureTransformer):
    """A linear map of some columns, each clipped to its limits and centered. A missing value counts as the median."""

    column_names: list[str]
    limits: Float64Array
    """Shape (3, columns): the median, a low quantile and a high quantile."""
    weights: Float64Array
    """Shape (components, columns)."""

    @property
    def source_columns(self) -> list[str]:
        return self.column_names

    @property
    def features(self) -> list[Feature]:
        return [Feature(f"principal component {rank}") for rank in range(1, len(self.weights) + 1)]

    def transform(self, inputs: TransformerInputs) -> Float64Array:
        return self._project(self._stack_columns(inputs))

    def transform_row(self, row: RowInputs) -> list[float]:
        values = np.array([row.values[name] for name in self.column_names], np.float64)
        components: list[float] = self._project(values[:, None])[:, 0].tolist()
        return components

    def _stack_columns(self, inputs: TransformerInputs) -> Float64Array:
        return np.array([inputs.get_numbers(name) for name in self.column_names], np.float64)

    def _center(self, values: Float64Array) -> Float64Array:
        """Clip and center `values`, of shape (columns, rows)."""
        median, low, high = self.limits[..., None]
        return np.where(np.isnan(values), 0.0, np.minimum(np.maximum(values, low), high) - median)

    def _project(self, values: Float64Array) -> Float64Array:
        """Map shape (columns, rows) to (components, rows). BLAS is avoided: its rounding depends on the row count."""
        centered = self._center(values).T.copy()
        block_size = _PRODUCTS_PER_BLOCK // max(centered.size, 1) + 1
        blocks = [
            (centered * self.weights[start : start + block_size, None]).sum(axis=2)
            for start in range(0, len(self.weights), block_size)
        ]
        return np.concatenate(blocks)

    def to_onnx(self, inputs: TransformerInputs) -> "list[OnnxTensor]":
        median, low, high = self.limits
        columns = [inputs.get_numbers(name) for name in self.column_names]
        values = columns[0].graph.concatenate_columns(columns)
        centered = values.apply("IsNaN").apply("Where", median, values).clip(low, high) - median
        return [centered @ component_weights[:, None] for component_weights in self.weights]

    def distribute_attributions(
        self, attributions: Float64Array, inputs: TransformerInputs, reference: TransformerInputs
    ) -> Iterable[tuple[str, Float64Array]]:
        """Divide each component's attribution in proportion to what each column adds to its change."""
        column_changes = self._center(self._stack_columns(inputs)) - self._center(self._stack_columns(reference))
        component_changes = self.weights @ column_changes
        slopes = attributions * component_changes / (component_changes**2 + _DAMPING)
        by_column = self.weights.T @ slopes * column_changes
        return zip(self.column_names, by_column.swapaxes(0, 1), strict=True)

    def validate(self, schema: Schema, category_encoders: Mapping[str, CategoryEncoder]) -> None:
        check_numeric_sources(self, schema)
        check_invariant(self.column_names, "the PCA has no columns; expected at least one")
        check_shape("the PCA's weights", self.weights, ("component_count", len(self.column_names)))
        check_shape("the PCA's limits", self.limits, (3, len(self.column_names)))
