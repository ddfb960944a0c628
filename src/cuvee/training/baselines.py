"""Fitting the constant and the linear baselines that an ensemble is compared with."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from cuvee.engine.data import ArrayDataset
from cuvee.features.scaling import invert_soft_clip
from cuvee.model.baselines import Baselines, TunedRidge
from cuvee.model.mlp import MLPModel
from cuvee.model.targets import RegressionTarget, TargetSpec
from cuvee.training.calibration import fit_platt_scaling
from cuvee.training.mlp.blas import limit_blas_threads
from cuvee.training.mlp.lbfgs import minimize_loss
from cuvee.training.ridge_solver import LeaveOneOutRidgeSolver, build_dense_matrix
from cuvee.training.targets import EncodedTargets
from cuvee.utils.arrays import Float32Array, Float64Array

# A baseline is fitted to a sample of the rows, whose size bounds its cost.
_MAX_ROW_COUNT = 20_000
_MAX_VALUE_COUNT = 4_000_000
_MIN_LINEAR_ROW_COUNT = 2000
_MAX_GRAM_MULTIPLY_COUNT = 2e8
_WIDE_RIDGE_EXTRA_ROW_COUNT = 100
_MAX_WIDE_RIDGE_ROW_COUNT = 500

_LBFGS_OPTIONS = {"maxiter": 40, "ftol": 5e-5}
_RIDGE_PENALTIES = 10.0 ** np.arange(-6, 1.1, 0.5)  # as fractions of the inputs' total sum of squares
_MIN_RIDGE_ROW_COUNT = 4
_MAX_RIDGE_OUTPUT_COUNT = 100
_MAX_TUNED_ROWS_PER_INPUT = 50  # with more, a classifier's penalty hardly matters
_PLATT_PRIOR = 0.002
_SEPARABLE_L2_PENALTY = 1.0
_MAX_TARGET_QUANTILE_COUNT = 99
_MAX_RESIDUAL_QUANTILE_COUNT = 25


class _StandardizedInputs(NamedTuple):
    """The dense inputs of a dataset without their soft clip, scaled to mean 0 and variance 1."""

    values: Float64Array
    mean: Float64Array
    scale: Float64Array

    @classmethod
    def from_data(cls, data: ArrayDataset) -> Self:
        dense = invert_soft_clip(data.dense)
        mean = dense.mean(axis=0)
        scale = dense.std(axis=0)
        scale[scale < 1e-6] = 1
        return cls((dense - mean) / scale, mean, scale)

    def unscale_model(
        self, coefficients: Float64Array | Float32Array, bias: Float64Array | Float32Array
    ) -> tuple[Float32Array, Float32Array]:
        """Convert a linear model of `values` and any one-hot inputs to the same model of the unstandardized inputs."""
        dense_count = len(self.mean)
        unscaled = coefficients.astype(np.float64)
        unscaled[:dense_count] /= self.scale[:, None]
        unscaled_bias = bias - (self.mean[:, None] * unscaled[:dense_count]).sum(axis=0)
        return unscaled.astype(np.float32), unscaled_bias.astype(np.float32)


def fit_baselines(data: ArrayDataset, one_hot_count: int, targets: EncodedTargets) -> Baselines:
    """Fit the constant baseline, and the linear ones on the dense inputs and `one_hot_count` one-hot inputs."""
    weights = data.get_weights_or_ones()
    target_spec = targets.target_spec
    if targets.loss.name == "squared_error":
        constant_scores = np.asarray(np.average(targets.values, axis=0, weights=weights), np.float64)
    else:
        constant_scores = targets.compute_initial_bias(weights, ordinal_freedom=0.0)
    coefficients, bias = fit_linear_model(data, one_hot_count, targets, constant_scores)
    baselines = Baselines(constant_scores.astype(np.float32), coefficients, bias)

    input_count = len(coefficients)
    if isinstance(target_spec, RegressionTarget):
        y = _decode_targets(targets.values.astype(np.float64), target_spec)
        target_quantiles = _compute_quantile_means(y.T, weights, _MAX_TARGET_QUANTILE_COUNT)
        baselines = replace(baselines, target_quantiles=target_quantiles)
    elif len(data) > _MAX_TUNED_ROWS_PER_INPUT * input_count or len(target_spec.labels) < 2:
        return baselines
    if not input_count or targets.output_count > _MAX_RIDGE_OUTPUT_COUNT:
        return baselines

    with limit_blas_threads():  # the sums would otherwise depend on the number of cores
        ridges = _fit_tuned_ridges(data, input_count, targets, constant_scores)
    if not targets.is_regression and len(data) < input_count:  # the classes may be separable
        linear_model = fit_linear_model(data, one_hot_count, targets, constant_scores, _SEPARABLE_L2_PENALTY)
        ridges.append(TunedRidge(*linear_model, np.zeros((targets.output_count, 1))))
    return replace(baselines, tuned_ridges=ridges)


def fit_linear_model(
    data: ArrayDataset,
    one_hot_count: int,
    targets: EncodedTargets,
    initial_bias: Float64Array,
    l2_penalty: float | None = None,
) -> tuple[Float32Array, Float32Array]:
    """Fit a linear model under `targets.loss`, and return its coefficients, shape (inputs, outputs), and its bias."""
    output_count = targets.output_count
    dense_count = data.dense.shape[1]
    input_count = dense_count + one_hot_count
    affordable_row_count = _MAX_VALUE_COUNT // (output_count * (dense_count + output_count))
    sample = _sample_rows(data, max(affordable_row_count, _MIN_LINEAR_ROW_COUNT))
    if l2_penalty is None:
        # A baseline that overfits would be too easy to beat, so the penalty grows as the rows per coefficient fall.
        l2_penalty = min(input_count**2 * output_count / len(sample), input_count)
        if not targets.is_regression:
            l2_penalty += 1

    inputs = _StandardizedInputs.from_data(sample)
    model = MLPModel([np.zeros((input_count, output_count))], [initial_bias])
    minimize_loss(
        model,
        ArrayDataset(inputs.values.astype(np.float32), sample.sparse, sample.targets, sample.weights),
        targets.loss,
        l2_penalty=l2_penalty,
        thread_count=1,
        options=_LBFGS_OPTIONS,
        on_iteration=lambda loss, accuracy: False,
    )
    return inputs.unscale_model(model.weights[0], model.biases[0])


def _fit_tuned_ridges(
    data: ArrayDataset, input_count: int, targets: EncodedTargets, initial_bias: Float64Array
) -> list[TunedRidge]:
    """Fit a ridge regression, with a leave-one-out penalty, to each of the targets' `_list_target_forms`."""
    # A wide table is solved in the dual, whose cost does not grow with the square of `input_count`.
    primal_row_count = int(_MAX_GRAM_MULTIPLY_COUNT / input_count**2)
    dual_row_count = min(_MAX_VALUE_COUNT // input_count + _WIDE_RIDGE_EXTRA_ROW_COUNT, _MAX_WIDE_RIDGE_ROW_COUNT)
    sample = _sample_rows(data, max(primal_row_count, dual_row_count))
    weights = sample.get_weights_or_ones()
    if len(sample) < _MIN_RIDGE_ROW_COUNT or not weights.any():
        return []

    inputs = _StandardizedInputs.from_data(sample)
    x = build_dense_matrix(inputs.values, sample, input_count)
    y = targets.to_output_matrix(sample.targets)
    forms = _list_target_forms(y, targets.target_spec)
    all_y = np.hstack([values for values, _ in forms])
    x_mean = weights @ x / weights.sum()
    all_y_mean = weights @ all_y / weights.sum()
    solver = LeaveOneOutRidgeSolver(x - x_mean, all_y - all_y_mean, weights / weights.mean(), _RIDGE_PENALTIES)

    ridges = []
    for index, (_, log_offset) in enumerate(forms):
        outputs = slice(index * y.shape[1], (index + 1) * y.shape[1])
        coefficients, residuals = solver.solve_best(outputs)
        y_mean = all_y_mean[outputs]
        if targets.is_regression:
            bias = y_mean
            residual_quantiles = _compute_quantile_means(residuals.T, weights, _MAX_RESIDUAL_QUANTILE_COUNT)
        else:
            centered_scores = y - residuals - y_mean
            link = targets.target_spec.link
            factor, bias = fit_platt_scaling(centered_scores, y, weights[:, None], link, initial_bias, _PLATT_PRIOR)
            coefficients = coefficients * factor
            residual_quantiles = np.zeros((len(bias), 1))
        linear_model = inputs.unscale_model(coefficients, bias - x_mean @ coefficients)
        ridges.append(TunedRidge(*linear_model, residual_quantiles, log_offset))
    return ridges


def _list_target_forms(y: Float64Array, target_spec: TargetSpec) -> list[tuple[Float64Array, Float64Array | None]]:
    """Return `y`, of shape (rows, outputs), and also the logarithms of regression targets that are never negative.

    Each form is paired with the offset that was added before the logarithm, or with None.
    """
    if not isinstance(target_spec, RegressionTarget) or not (target_spec.lower_limit == 0).all():
        return [(y, None)]
    decoded = _decode_targets(y, target_spec)
    if not decoded.any(axis=0).all():
        return [(y, None)]
    log_offset = np.zeros(decoded.shape[1])
    for index, values in enumerate(decoded.T):
        if not values.all():
            log_offset[index] = min(np.median(values[values > 0]), 1)
    return [(y, None), (np.log(decoded + log_offset), log_offset)]


def _sample_rows(data: ArrayDataset, max_row_count: int) -> ArrayDataset:
    """Return a fixed random sample of `data`, with no more rows than `max_row_count` or `_MAX_ROW_COUNT`."""
    row_count = min(max_row_count, _MAX_ROW_COUNT)
    if len(data) <= row_count:
        return data
    return data.take(np.random.default_rng(0).choice(len(data), row_count, replace=False))


def _decode_targets(encoded: Float64Array, target_spec: RegressionTarget) -> Float64Array:
    """Convert shape (rows, targets) to the original units, and restore the exact zeros that float32 has rounded."""
    values = target_spec.inverse_transform(encoded)
    return np.where(np.abs(values) < 1e-6 * np.abs(target_spec.center), 0, values)


def _compute_quantile_means(values: Float64Array, weights: Float64Array, max_bin_count: int) -> Float64Array:
    """For each row of `values`, return the means of up to `max_bin_count` bins of equal weight, in ascending order.

    No element has over half of a bin's weight, so that no mean is one training row's value.
    """
    remaining_weight = np.delete(weights, weights.argmax()).sum() if len(weights) > 1 else 0
    capped_weights = np.minimum(weights, remaining_weight) if remaining_weight else weights
    fractions = capped_weights / (capped_weights.sum() or 1)
    bin_count = int(np.clip(0.5 / (fractions.max() or 1) + 1e-6, 1, max_bin_count))
    means = []
    for row in values:
        order = row.argsort()
        cumulative_fractions = np.concatenate([[0], fractions[order].cumsum()])
        cumulative_sums = np.concatenate([[0], (fractions * row)[order].cumsum()])
        bin_edges = np.linspace(0, cumulative_fractions[-1], bin_count + 1)
        means.append(np.diff(np.interp(bin_edges, cumulative_fractions, cumulative_sums)) * bin_count)
    return np.array(means)
