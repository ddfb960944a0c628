"""Linear extrapolation of a regression's trends beyond the training range."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cuvee.engine.ops.encoding import RANGE_MAX, RANGE_MIN
from cuvee.features.encoder import TableEncoder
from cuvee.model.targets import RegressionTarget
from cuvee.utils.arrays import Float64Array, IndexArray
from cuvee.utils.invariants import check_indices, check_invariant, check_shape

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

# Distances are measured in widths of the training range. A trend fades out where a value is likely to be an error.
MAX_EXTRAPOLATION_DISTANCE = 2.0
_FADE_START_DISTANCE = 3.0
_FADE_END_DISTANCE = 6.0
_MIN_MEAN = 1e-300  # avoids a division by zero


@dataclass(frozen=True)
class TrendExtrapolator:
    """The slope of each target beyond both ends of some features' training ranges."""

    feature_indices: IndexArray
    slopes_below: Float64Array
    """Shape (targets, features), per width of the training range."""
    slopes_above: Float64Array
    persistent_flags: IndexArray | None = None
    """1 for each feature whose trend must not fade, because that would violate its monotonic constraint."""

    @property
    def _persistent_fractions(self) -> Float64Array:
        """Shape (features,): the fraction of the offset that remains after fading."""
        if self.persistent_flags is None:
            return np.zeros(len(self.feature_indices))
        return self.persistent_flags.astype(np.float64)

    def compute_offsets(self, distances: Float64Array) -> tuple[Float64Array, Float64Array]:
        """Sum `compute_feature_offsets` over signed out-of-range `distances` of shape (features, rows)."""
        offsets = np.zeros((len(self.slopes_above), distances.shape[1]))
        magnitudes = np.zeros_like(offsets)
        for position in np.flatnonzero(distances.any(axis=1)).tolist():
            feature_offsets, feature_magnitudes = self.compute_feature_offsets(position, distances[position])
            offsets += feature_offsets
            magnitudes += feature_magnitudes
        return offsets, magnitudes

    def compute_feature_offsets(self, position: int, distances: Float64Array) -> tuple[Float64Array, Float64Array]:
        """Return the offsets of the feature at `position` in `feature_indices`, and their magnitudes without fading.

        `distances` has shape (rows,) and is negative below the range. Both results have shape (targets, rows).
        """
        slopes = np.where(distances > 0, self.slopes_above[:, position, None], -self.slopes_below[:, position, None])
        absolute_distances = np.abs(distances)
        faded_distance = MAX_EXTRAPOLATION_DISTANCE * self._persistent_fractions[position]
        effective_distances = np.interp(
            absolute_distances,
            (0, MAX_EXTRAPOLATION_DISTANCE, _FADE_START_DISTANCE, _FADE_END_DISTANCE),
            (0, MAX_EXTRAPOLATION_DISTANCE, MAX_EXTRAPOLATION_DISTANCE, faded_distance),
        )
        return slopes * effective_distances, np.abs(slopes) * np.minimum(absolute_distances, _FADE_END_DISTANCE)

    def to_onnx(
        self, raw_features: "OnnxTensor", ranges: Float64Array, mean: "OnnxTensor", target_spec: RegressionTarget
    ) -> "OnnxTensor":
        """Add `compute_offsets` and `apply_trend_offsets` to the graph, and return shape (rows, targets)."""
        values = raw_features.select_columns(self.feature_indices)
        minimum = ranges[self.feature_indices, RANGE_MIN]
        maximum = ranges[self.feature_indices, RANGE_MAX]

        def limit_distances(distances: "OnnxTensor") -> "OnnxTensor":
            fade_factors = (distances - _FADE_END_DISTANCE) / (_FADE_START_DISTANCE - _FADE_END_DISTANCE)
            return distances.clip(0.0, MAX_EXTRAPOLATION_DISTANCE) * fade_factors.clip(self._persistent_fractions, 1.0)

        distances_above = limit_distances((values - maximum) / (maximum - minimum))
        distances_below = limit_distances((values - minimum) / (minimum - maximum))
        offsets = distances_above @ self.slopes_above.T - distances_below @ self.slopes_below.T
        if target_spec.link != "exp":
            return mean + offsets
        relative_decrease = offsets.apply("Min", 0.0) / mean.apply("Max", _MIN_MEAN) * -1.0
        return mean / (relative_decrease + 1.0) + offsets.apply("Max", 0.0)

    def validate(self, encoder: TableEncoder, output_count: int) -> None:
        """Raise ValueError if the trend that was loaded from a file is inconsistent with `encoder`."""
        check_indices("trend.feature_indices", self.feature_indices, len(encoder.features))
        feature_count = len(self.feature_indices)
        check_shape("trend.slopes_below", self.slopes_below, (output_count, feature_count))
        check_shape("trend.slopes_above", self.slopes_above, (output_count, feature_count))
        if self.persistent_flags is not None:
            check_shape("trend.persistent_flags", self.persistent_flags, (feature_count,))
        for index in self.feature_indices.tolist():
            check_invariant(encoder.features[index].has_training_range, f"feature {index} has a trend, but no range")


def apply_trend_offsets(mean: Float64Array, offsets: Float64Array, target_spec: RegressionTarget) -> Float64Array:
    """Add `offsets` to `mean`, both (targets, rows). With a log link, a decrease is hyperbolic and stays above zero."""
    if target_spec.link == "exp":
        relative_decrease = -np.minimum(offsets, 0) / np.maximum(mean, _MIN_MEAN)
        return np.asarray(mean / (1 + relative_decrease) + np.maximum(offsets, 0))
    return np.asarray(np.maximum(mean + offsets, target_spec.lower_limit[:, None]))
