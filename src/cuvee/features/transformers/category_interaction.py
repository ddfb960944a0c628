"""The target encoding of a pair of categorical columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cuvee.data.schema.schema import Schema
from cuvee.features.category_encoder import CategoryEncoder
from cuvee.features.transformers.base import Feature, FeatureValues, FitContext
from cuvee.features.transformers.inputs import TransformerInputs
from cuvee.features.transformers.target_encoding import BaseTargetEncoder
from cuvee.utils.arrays import Float64Array, IndexArray
from cuvee.utils.invariants import check_invariant, check_shape

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

_KEY_STRIDE = 1 << 31  # more than any category code


@dataclass(frozen=True)
class CategoryInteraction(BaseTargetEncoder):
    """Treats each combination of two columns' categories as one category."""

    first_column: str
    second_column: str
    pair_keys: IndexArray = field(default_factory=lambda: np.empty(0, np.int64))
    """The sorted keys of the combinations that occur in two or more training rows."""

    @property
    def source_columns(self) -> list[str]:
        return [self.first_column, self.second_column]

    @property
    def features(self) -> list[Feature]:
        feature_count = max(len(self.target_encodings), 1)  # an unfitted one needs a name too
        return [Feature(f"{self.first_column} with {self.second_column}")] * feature_count

    def fit_transform(self, context: FitContext) -> tuple[Self, FeatureValues] | None:
        # A numeric column whose values repeat only in the user's validation rows has no categories.
        if any(name not in context.category_encoders for name in self.source_columns):
            return None
        keys, row_counts = np.unique(self._compute_keys(context.inputs), return_counts=True)
        repeated_keys = keys[row_counts > 1]
        if not len(repeated_keys):
            return None
        return replace(self, pair_keys=repeated_keys)._fit_encodings(context, len(repeated_keys))

    def _compute_keys(self, inputs: TransformerInputs) -> Any:
        first_codes = inputs.get_category_codes(self.first_column)
        second_codes = inputs.get_category_codes(self.second_column)
        return first_codes * _KEY_STRIDE + second_codes

    def compute_codes(self, inputs: TransformerInputs) -> IndexArray:
        keys = self._compute_keys(inputs)
        nearest = np.searchsorted(self.pair_keys, keys).clip(max=len(self.pair_keys) - 1)
        return np.where(self.pair_keys[nearest] == keys, nearest, len(self.pair_keys))

    def to_onnx(self, inputs: TransformerInputs) -> "list[OnnxTensor]":
        codes_by_key = {key: code for code, key in enumerate(self.pair_keys.tolist())}
        codes = self._compute_keys(inputs).encode_labels(codes_by_key, len(self.pair_keys))
        return [codes.gather_from(encodings) for encodings in self.target_encodings]

    def distribute_attributions(
        self, attributions: Float64Array, inputs: TransformerInputs, reference: TransformerInputs
    ) -> Iterable[tuple[str, Float64Array]]:
        """Give the attribution to the column whose category differs from the reference, or half to each."""
        first_differs, second_differs = (
            inputs.get_category_codes(name) != reference.get_category_codes(name) for name in self.source_columns
        )
        first_fraction = np.where(first_differs == second_differs, 0.5, first_differs)
        total = attributions.sum(axis=1)
        return (self.first_column, total * first_fraction), (self.second_column, total * (1 - first_fraction))

    def validate(self, schema: Schema, category_encoders: Mapping[str, CategoryEncoder]) -> None:
        for name in self.source_columns:
            check_invariant(name in category_encoders, f"column {name!a} of an interaction has no categories")
        check_shape("pair_keys", self.pair_keys, ("pair_count",))
        check_invariant((np.diff(self.pair_keys) > 0).all(), "pair_keys is not strictly increasing")
        check_shape("target_encodings", self.target_encodings, ("feature_count", len(self.pair_keys) + 1))
