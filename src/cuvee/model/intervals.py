"""Prediction intervals: conformal quantiles of the errors, scaled by a model of the error's magnitude."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from cuvee.data.column import Column, SparseColumn, StringColumn
from cuvee.data.schema.schema import Table
from cuvee.engine.data import ArrayDataset
from cuvee.features.encoder import TableEncoder
from cuvee.model.extrapolation import MAX_EXTRAPOLATION_DISTANCE
from cuvee.model.links import apply_link
from cuvee.model.members.base import Member
from cuvee.model.targets import RegressionTarget
from cuvee.utils.arrays import BoolArray, Float64Array
from cuvee.utils.invariants import check_invariant, check_shape

_BOUND_SIGNS = np.array([-1, 1])  # the outward direction of the lower and the upper bound
_MAX_SNAP_DISTANCE = 0.2  # in units of error_scale
_TREND_RELATIVE_ERROR = 0.4
_TYPICAL_WIDTH = 4  # of an interval, in units of error_scale


@dataclass(frozen=True)
class LocalCalibration:
    """The center and half-width of the conformity scores, as piecewise-linear functions of the prediction.

    Each array has shape (targets, knots).
    """

    knots: Float64Array
    centers: Float64Array
    half_widths: Float64Array

    def interpolate(self, predictions: Float64Array) -> tuple[Float64Array, Float64Array]:
        """Return the centers and the half-widths at `predictions`. All three have shape (targets, rows)."""
        centers = np.array(list(map(np.interp, predictions, self.knots, self.centers)))
        half_widths = np.array(list(map(np.interp, predictions, self.knots, self.half_widths)))
        return centers, half_widths

    def validate(self, output_count: int) -> None:
        """Raise ValueError if a loaded array has the wrong shape."""
        check_shape("intervals.knots", self.knots, (output_count, "knot_count"))
        check_shape("intervals.centers", self.centers, self.knots.shape)
        check_shape("intervals.half_widths", self.half_widths, self.knots.shape)


@dataclass(frozen=True)
class MissingValueErrors:
    """The extra error when a column is missing, for the columns that were rarely missing in training."""

    column_names: list[str]
    standard_deviations: Float64Array
    """Shape (targets, columns): of the change in the prediction when the column is set to missing."""
    max_standard_deviations: Float64Array
    """Shape (targets,): the same with every column missing."""

    def compute_standard_deviations(self, encoder: TableEncoder, table: Table) -> Float64Array:
        """Return shape (targets, rows). The columns' errors add linearly, because correlated columns err together."""
        total = np.zeros((len(self.standard_deviations), len(table)))
        for name, column_deviations in zip(self.column_names, self.standard_deviations.T, strict=True):
            missing_mask = is_missing_or_unseen(encoder, name, table.columns[name])
            if missing_mask.any():
                total[:, missing_mask] += column_deviations[:, None]
        return np.minimum(total, self.max_standard_deviations[:, None])

    def validate(self, encoder: TableEncoder, output_count: int) -> None:
        """Raise ValueError if the loaded arrays or column names are inconsistent with `encoder`."""
        check_shape("intervals.standard_deviations", self.standard_deviations, (output_count, len(self.column_names)))
        check_shape("intervals.max_standard_deviations", self.max_standard_deviations, (output_count,))
        for name in self.column_names:
            check_invariant(name in encoder.schema.column_types, f"intervals use column {name!a}, which is not in use")


@dataclass(frozen=True)
class IntervalModel:
    """A model of the error's magnitude, and the distribution of the conformity score, error / predicted magnitude."""

    error_member: Member
    """Predicts log(magnitude / `error_scale`)."""
    error_scale: Float64Array
    """Shape (targets,): the typical absolute error."""
    conformity_quantiles: Float64Array
    """Shape (targets, quantiles), at evenly spaced probabilities without 0 and 1, after `local_calibration`."""
    local_calibration: LocalCalibration | None = None
    missing_value_errors: MissingValueErrors | None = None

    def compute_intervals(
        self,
        encoder: TableEncoder,
        table: Table,
        data: ArrayDataset,
        mean: Float64Array,
        target_spec: RegressionTarget,
        coverage: float,
    ) -> Float64Array:
        """Return bounds of shape (targets, rows, 2) around `mean`, the prediction before extrapolation."""
        tail_probabilities = 0.5 + _BOUND_SIGNS * coverage / 2
        magnitudes = apply_link("exp", self.error_member.predict_scores(data)) * self.error_scale[:, None]
        errors = magnitudes[..., None] * self._compute_score_bounds(mean, tail_probabilities)

        if self.missing_value_errors is not None:
            deviations = self.missing_value_errors.compute_standard_deviations(encoder, table)[..., None]
            if deviations.any():
                z_score = NormalDist().inv_cdf(min(tail_probabilities[1], 1 - 1e-9))
                widened_errors = np.hypot(errors, z_score * deviations) * _BOUND_SIGNS
                errors = np.where(deviations > 0, widened_errors, errors)

        bounds = self._snap_to_limits(mean[..., None] + errors, target_spec)
        return np.asarray(np.maximum(bounds, target_spec.lower_limit[:, None, None]))

    def _compute_score_bounds(self, mean: Float64Array, tail_probabilities: Float64Array) -> Float64Array:
        """Return the conformity scores at the two `tail_probabilities`, which broadcast to (targets, rows, 2)."""
        probabilities = np.linspace(0, 1, self.conformity_quantiles.shape[1] + 2)[1:-1]
        score_bounds = np.array(
            [np.interp(tail_probabilities, probabilities, quantiles) for quantiles in self.conformity_quantiles]
        )[:, None]
        if self.local_calibration is None:
            return score_bounds
        centers, half_widths = self.local_calibration.interpolate(mean)
        return np.asarray(centers[..., None] + half_widths[..., None] * score_bounds)

    def _snap_to_limits(self, bounds: Float64Array, target_spec: RegressionTarget) -> Float64Array:
        """Extend bounds that lie just inside a prediction limit to that limit.

        Many rows may lie exactly at a limit, such as zero, which a mean of members approaches but never reaches.
        """
        limits = np.stack([target_spec.min_prediction, target_spec.max_prediction], axis=1)[:, None]
        distances = (limits - bounds) * _BOUND_SIGNS
        is_near = (distances > 0) & (distances < _MAX_SNAP_DISTANCE * self.error_scale[:, None, None])
        return np.where(is_near, limits, bounds)

    def extrapolate_intervals(
        self,
        encoder: TableEncoder,
        table: Table,
        bounds: Float64Array,
        trend_offsets: Float64Array,
        trend_magnitudes: Float64Array,
        lower_limit: Float64Array,
    ) -> Float64Array:
        """Shift `bounds` by `trend_offsets`, and widen them without limit as values leave their training ranges."""
        has_range = np.array([feature.has_training_range for feature in encoder.features], bool)
        feature_indices = np.flatnonzero(has_range & (encoder.range_widths > 0))
        distances = np.abs(encoder.compute_out_of_range_distances(table, feature_indices))
        if not distances.any():
            return bounds
        # Growth is linear up to the extrapolation limit, and logarithmic beyond it.
        linear_part = np.minimum(distances, MAX_EXTRAPOLATION_DISTANCE)
        logarithmic_part = np.log1p(np.maximum(distances - MAX_EXTRAPOLATION_DISTANCE, 0)) * MAX_EXTRAPOLATION_DISTANCE
        distances = linear_part + logarithmic_part

        is_timestamp = np.array([encoder.features[index].is_timestamp for index in feature_indices.tolist()])
        widths = np.diff(bounds)[..., 0]
        # Time scales the typical width, because a row's own width varies with the season and could hide the growth.
        typical_widths = _TYPICAL_WIDTH * self.error_scale[:, None]
        time_growth = distances[is_timestamp].max(axis=0, initial=0) * typical_widths
        value_growth = distances[~is_timestamp].max(axis=0, initial=0) * widths
        growth = time_growth + value_growth + _TREND_RELATIVE_ERROR * trend_magnitudes

        lower = np.maximum(bounds[..., 0] + trend_offsets - growth, lower_limit[:, None])
        return np.stack([lower, lower + widths + 2 * growth], axis=2)

    def validate(self, encoder: TableEncoder, output_count: int) -> None:
        """Raise ValueError if the interval model that was loaded from a file is inconsistent with `encoder`."""
        self.error_member.validate(encoder, output_count)
        check_shape("intervals.error_scale", self.error_scale, (output_count,))
        check_shape("intervals.conformity_quantiles", self.conformity_quantiles, (output_count, "quantile_count"))
        if self.local_calibration is not None:
            self.local_calibration.validate(output_count)
        if self.missing_value_errors is not None:
            self.missing_value_errors.validate(encoder, output_count)


def is_missing_or_unseen(encoder: TableEncoder, name: str, column: Column) -> BoolArray:
    """Return a mask of the values in `column` that are missing, or are a category that `encoder` did not retain."""
    if isinstance(column, SparseColumn):
        return np.zeros(len(column), bool)
    if not isinstance(column, StringColumn):
        return np.asarray(np.isnan(column.values))
    missing_code = column.categories.index("") if "" in column.categories else -1
    is_missing = column.codes == missing_code
    if encoder.schema.column_types[name].name == "text":
        return np.asarray(is_missing)
    category_encoder = encoder.category_encoders_by_column[name]
    is_unseen = category_encoder.compute_codes(column) == len(category_encoder.categories)
    return np.asarray(is_missing | is_unseen)
