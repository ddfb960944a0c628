"""The constant and linear baselines that an ensemble stores, so that any metric can compare it with them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from cuvee.engine.data import ArrayDataset
from cuvee.features.scaling import invert_soft_clip
from cuvee.model.targets import ClassificationTarget, RegressionTarget, TargetSpec
from cuvee.utils.arrays import Float32Array, Float64Array
from cuvee.utils.invariants import check_shape

PointEstimator: TypeAlias = Callable[[Float64Array], Float64Array]
"""Reduces equally likely values, along the last axis, to the prediction that is optimal for a metric."""

_MAX_EXPONENT = 690  # keeps a sum of exponentials finite in float64


def compute_linear_scores(data: ArrayDataset, weights: Float32Array, bias: Float32Array) -> Float32Array:
    """Return scores of shape (outputs, rows), for `weights` of shape (dense and sparse inputs, outputs)."""
    dense = invert_soft_clip(data.dense)
    dense_count = dense.shape[1]
    scores = np.einsum("rc,co->ro", dense, weights[:dense_count]) + bias
    if data.sparse is not None:
        for category_indices in data.sparse.column_indices.reshape(len(data), -1).T:
            scores += weights[dense_count + category_indices]
    return np.asarray(scores.T, np.float32)


@dataclass(frozen=True)
class TunedRidge:
    """A ridge model whose scores are logits, standardized targets, or log(target + `log_offset`)."""

    weights: Float32Array
    bias: Float32Array
    residuals: Float64Array
    """Shape (targets, samples): equally likely errors of a score. Unused in classification."""
    log_offset: Float64Array | None = None

    def predict_distribution(self, data: ArrayDataset, target_spec: RegressionTarget) -> Float64Array:
        """Return equally likely values in the targets' units, of shape (rows, targets, samples)."""
        scores = compute_linear_scores(data, self.weights, self.bias).T[..., None] + self.residuals
        if self.log_offset is None:
            return target_spec.inverse_transform(scores.swapaxes(1, 2)).swapaxes(1, 2)
        return np.asarray(np.exp(np.minimum(scores, _MAX_EXPONENT)) - self.log_offset[:, None])

    def validate(self, input_count: int, output_count: int) -> None:
        """Raise ValueError if a loaded array has the wrong shape."""
        check_shape("a ridge baseline's weights", self.weights, (input_count, output_count))
        check_shape("a ridge baseline's bias", self.bias, (output_count,))
        check_shape("a ridge baseline's residuals", self.residuals, (output_count, "sample_count"))
        if self.log_offset is not None:
            check_shape("a ridge baseline's log_offset", self.log_offset, (output_count,))


@dataclass(frozen=True)
class Baselines:
    """A constant and a linear model that were fitted with the ensemble's loss, and ridge models for other metrics."""

    constant_scores: Float32Array
    weights: Float32Array
    bias: Float32Array
    tuned_ridges: list[TunedRidge] = field(default_factory=list)
    target_quantiles: Float64Array | None = None
    """Shape (targets, samples): the means of equal-sized parts of the sorted training targets."""

    def predict_constant(self, target_spec: TargetSpec, point_estimator: PointEstimator | None) -> Float64Array:
        """Return shape (1, labels or targets). Without `point_estimator`, it is optimal for the ensemble's loss."""
        if point_estimator is not None and self.target_quantiles is not None:
            return point_estimator(self.target_quantiles[None])
        constant = target_spec.decode_scores(self.constant_scores[:, None]).T
        return _apply_to_single_values(point_estimator, constant)

    def predict_linear(
        self, data: ArrayDataset, target_spec: TargetSpec, point_estimator: PointEstimator | None
    ) -> Float64Array:
        """Return the predictions of every linear model, of shape (rows, labels or targets, models)."""
        linear = target_spec.decode_scores(compute_linear_scores(data, self.weights, self.bias)).T
        predictions = [_apply_to_single_values(point_estimator, linear)]
        for ridge in self.tuned_ridges:
            if isinstance(target_spec, ClassificationTarget):
                predictions.append(target_spec.decode_scores(compute_linear_scores(data, ridge.weights, ridge.bias)).T)
            elif point_estimator is not None:
                limits = np.stack([target_spec.min_prediction, target_spec.max_prediction])
                minimum, maximum = np.sort(_apply_to_single_values(point_estimator, limits), axis=0)
                estimates = point_estimator(ridge.predict_distribution(data, target_spec))
                predictions.append(estimates.clip(minimum, maximum))
        return np.stack(predictions, axis=2)

    def validate(self, input_count: int, output_count: int) -> None:
        """Raise ValueError if a loaded array has the wrong shape."""
        check_shape("baselines.constant_scores", self.constant_scores, (output_count,))
        check_shape("baselines.weights", self.weights, (input_count, output_count))
        check_shape("baselines.bias", self.bias, (output_count,))
        if self.target_quantiles is not None:
            check_shape("baselines.target_quantiles", self.target_quantiles, (output_count, "sample_count"))
        for ridge in self.tuned_ridges:
            ridge.validate(input_count, output_count)


def concatenate_linear_predictions(parts: list[Float64Array]) -> Float64Array:
    """Concatenate results of `predict_linear` along the rows. A part with fewer models repeats its last model."""
    model_count = max(part.shape[2] for part in parts)
    return np.concatenate([np.pad(part, ((0, 0), (0, 0), (0, model_count - part.shape[2])), "edge") for part in parts])


def _apply_to_single_values(point_estimator: PointEstimator | None, values: Float64Array) -> Float64Array:
    """Apply `point_estimator`, which may also convert units, to each value as a distribution of one sample."""
    return values if point_estimator is None else point_estimator(values[..., None])
