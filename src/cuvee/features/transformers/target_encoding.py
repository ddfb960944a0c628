"""Target encoding: a category's frequency and its mean targets, for columns with too many categories to one-hot."""

import functools
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from cuvee.data.schema.base import TermMatrixType
from cuvee.data.schema.schema import Schema
from cuvee.data.schema.text.detection import MAX_LOW_CARDINALITY
from cuvee.features.category_encoder import CategoryEncoder
from cuvee.features.transformers.base import Feature, FeatureTransformer, FeatureValues, FitContext
from cuvee.features.transformers.inputs import RowInputs, TransformerInputs
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray
from cuvee.utils.invariants import check_invariant, check_shape

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

_PRIOR_ROW_COUNT = 5.0  # the weight with which a category's mean is shrunk towards the overall mean
_MIN_EFFECTIVE_ROW_COUNT = 1.5  # under uneven weights, the mean of two rows can reveal one row's target


@dataclass(frozen=True)
class BaseTargetEncoder(FeatureTransformer):
    """A transformer that assigns each row a code, and looks its features up in `target_encodings`."""

    target_encodings: Float64Array = field(default_factory=lambda: np.empty((0, 1)), kw_only=True)
    """Shape (1 + targets, categories + 1). The last code is for rare and unseen categories."""

    @property
    def category_count(self) -> int:
        return int(self.target_encodings.shape[1]) - 1

    @abstractmethod
    def compute_codes(self, inputs: TransformerInputs) -> IndexArray:
        """Return each row's index into the last axis of `target_encodings`."""

    def transform(self, inputs: TransformerInputs) -> FeatureValues:
        return self.target_encodings[:, self.compute_codes(inputs)]

    def _fit_encodings(self, context: FitContext, category_count: int) -> tuple[Self, FeatureValues]:
        """Return a copy with the encodings of all the rows, and each row's encodings from the other folds."""
        codes = self.compute_codes(context.inputs)
        encodings = _encode_sums(_sum_by_category(codes, category_count, context.targets, context.weights))
        values = compute_out_of_fold_encodings(codes, category_count, context.targets, context.weights, context.folds)
        return replace(self, target_encodings=encodings), values


@dataclass(frozen=True)
class TargetEncoder(BaseTargetEncoder):
    """The target encoding of one column that has a `CategoryEncoder`."""

    column: str

    @property
    def source_columns(self) -> list[str]:
        return [self.column]

    @property
    def features(self) -> list[Feature]:
        return [Feature(f"target encoding {index}", self.column) for index in range(len(self.target_encodings))]

    @classmethod
    def propose(cls, context: FitContext) -> list[Self]:
        return [
            cls(name)
            for name, category_encoder in context.category_encoders.items()
            if len(category_encoder.categories) > MAX_LOW_CARDINALITY and not _has_text_scores(name, context)
        ]

    def fit_transform(self, context: FitContext) -> tuple[Self, FeatureValues]:
        return self._fit_encodings(context, len(context.category_encoders[self.column].categories))

    def compute_codes(self, inputs: TransformerInputs) -> IndexArray:
        codes: IndexArray = inputs.get_category_codes(self.column)
        return codes

    def transform_row(self, row: RowInputs) -> list[float]:
        return self._encodings_by_code[row.category_codes[self.column]]

    @functools.cached_property
    def _encodings_by_code(self) -> list[list[float]]:
        encodings: list[list[float]] = self.target_encodings.T.tolist()
        return encodings

    def to_onnx(self, inputs: TransformerInputs) -> "list[OnnxTensor]":
        codes = inputs.get_category_codes(self.column)
        return [codes.gather_from(encodings) for encodings in self.target_encodings]

    def validate(self, schema: Schema, category_encoders: Mapping[str, CategoryEncoder]) -> None:
        check_invariant(self.column in category_encoders, f"target-encoded column {self.column!a} has no categories")
        code_count = len(category_encoders[self.column].categories) + 1
        check_shape(f"target_encodings of {self.column!a}", self.target_encodings, ("feature_count", code_count))


def _has_text_scores(name: str, context: FitContext) -> bool:
    """Return whether the column's term projection already estimates its mean targets, for unseen categories too.

    That is not so for a column with its own minimum category count, whose terms leave out contact details.
    """
    column_type = context.table.schema.column_types[name]
    has_terms = isinstance(column_type, TermMatrixType) and len(column_type.term_scales) > 0
    return has_terms and name not in context.min_category_counts


def compute_out_of_fold_encodings(
    codes: IndexArray, category_count: int, targets: Float64Array, weights: Float64Array, folds: NDArray[np.integer]
) -> Float32Array:
    """Return shape (1 + targets, rows): each row's encodings from the other folds, so that its target cannot leak."""
    total_sums = _sum_by_category(codes, category_count, targets, weights)
    encodings = np.empty((len(targets) + 1, len(codes)), np.float32)
    for fold in np.unique(folds):
        row_indices = np.flatnonzero(folds == fold)
        fold_codes = codes[row_indices]
        fold_sums = _sum_by_category(fold_codes, category_count, targets[:, row_indices], weights[row_indices])
        encodings[:, row_indices] = _encode_sums(total_sums - fold_sums)[:, fold_codes]
    return encodings


def _sum_by_category(
    codes: IndexArray, category_count: int, targets: Float64Array, weights: Float64Array
) -> Float64Array:
    """Return shape (2 + targets, categories + 1): sums of the squared weights, the weights and the weighted targets."""
    summands = (weights**2, weights, *(targets * weights))
    return np.array([np.bincount(codes, values, category_count + 1) for values in summands])


def _encode_sums(sums: Float64Array) -> Float64Array:
    """Convert the result of `_sum_by_category` to each category's rounded log frequency and shrunk mean targets."""
    squared_weights = sums[0]
    weights = np.maximum(sums[1], 0)
    encodings = np.vstack([np.log1p(weights).round(), sums[2:] / (weights + _PRIOR_ROW_COUNT)])
    encodings[0, -1] = 0
    # A category that is effectively one row is encoded as the rare ones are, so that the model stores no row's target.
    is_single_row = (weights**2 < _MIN_EFFECTIVE_ROW_COUNT * squared_weights) | (weights < 1e-9)
    encodings[:, is_single_row] = 0 if is_single_row[-1] else encodings[:, -1:]
    return encodings
