"""The formulas of the metrics in `metric_registry`.

A row function takes a `MetricContext`, `y_true` and `y_pred`, and returns shape (rows,). Regression arrays have shape
(rows, targets). A classifier's `y_pred` has shape (rows, labels), and its `y_true` is class indices or indicators.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import xlogy

from cuvee.model import log_loss
from cuvee.model.targets import predict_class_indices
from cuvee.utils.arrays import Float64Array

MIN_PROBABILITY = 1e-15
_MIN_RELATIVE_PREDICTION = 1e-12  # of `target_scale`, so that a deviance stays finite
_MIN_RELATIVE_MAGNITUDE = 0.02  # of the median, for a value to count in `compute_inverse_weighted_median`


@dataclass(frozen=True)
class MetricContext:
    """The parameters of the metrics, which come from the model and from the whole test set."""

    target_scale: float = 1.0
    """Errors are divided by it, so that their squares neither overflow nor underflow."""
    target_deviations: Any = 1.0
    """Shape (targets,): each target's standard deviation, or 1 if it is constant."""
    quantile: float = 0.5
    tweedie_power: float = 1.5
    threshold: float | None = None
    positive_index: int | None = None


def compute_squared_errors(context: MetricContext, y_true: Any, y_pred: Float64Array) -> Any:
    """Return squared errors in units of `context.target_scale`."""
    return np.square((y_pred - y_true) / context.target_scale).mean(axis=1)


def compute_standardized_squared_errors(context: MetricContext, y_true: Any, y_pred: Float64Array) -> Any:
    """Return squared errors in units of each target's deviation, so that no target's units dominate."""
    return np.square((y_pred - y_true) / context.target_deviations).mean(axis=1)


def compute_absolute_errors(context: MetricContext, y_true: Any, y_pred: Float64Array) -> Any:
    return np.abs(y_pred - y_true).mean(axis=1)


def compute_relative_errors(context: MetricContext, y_true: Any, y_pred: Float64Array) -> Any:
    return np.abs((y_pred - y_true) / y_true).mean(axis=1)


def compute_squared_log_errors(context: MetricContext, y_true: Any, y_pred: Float64Array) -> Any:
    return np.square(np.log1p(y_pred.clip(0)) - np.log1p(y_true)).mean(axis=1)


def compute_pinball_losses(context: MetricContext, y_true: Any, y_pred: Float64Array) -> Any:
    return np.maximum(context.quantile * (y_true - y_pred), (1 - context.quantile) * (y_pred - y_true)).mean(axis=1)


def compute_deviances(context: MetricContext, y_true: Any, y_pred: Float64Array, power: float | None = None) -> Any:
    """Return Tweedie deviances at `power`, by default the model's. Power 1 is Poisson and power 2 is Gamma."""
    if power is None:
        power = context.tweedie_power
    mean = np.maximum(y_pred, _MIN_RELATIVE_PREDICTION * context.target_scale)
    if power == 1:
        half_deviances = xlogy(y_true, y_true / mean) - y_true + mean
    elif power == 2:
        half_deviances = np.log(mean / y_true) + y_true / mean - 1
    else:
        true_term = y_true ** (2 - power) / ((1 - power) * (2 - power))
        cross_term = y_true * mean ** (1 - power) / (1 - power)
        half_deviances = true_term - cross_term + mean ** (2 - power) / (2 - power)
    return 2 * half_deviances.mean(axis=1)


def compute_log_losses(context: MetricContext, y_true: Any, y_pred: Float64Array) -> Any:
    """Return each row's log loss, averaged over its labels if multilabel."""
    true_probabilities = log_loss.select_true_probabilities(y_true, y_pred)
    return log_loss.compute_log_losses(true_probabilities, MIN_PROBABILITY) / true_probabilities.shape[1]


def compute_accuracies(context: MetricContext, y_true: Any, y_pred: Float64Array) -> Any:
    """Return whether each row is predicted correctly or, if multilabel, the fraction of its labels that are."""
    is_multilabel = y_true.ndim > 1
    is_correct = predict_class_indices(y_pred, is_multilabel, context.threshold, context.positive_index) == y_true
    return is_correct.mean(axis=1) if is_multilabel else is_correct


def select_positive_scores(context: MetricContext, y_true: Any, y_pred: Float64Array) -> Any:
    """Return the input of a ranking metric: whether each row is positive, and its probability of being so."""
    return y_true == context.positive_index, y_pred[:, context.positive_index]


def compute_roc_auc(context: MetricContext, weights: list[Float64Array]) -> Any:
    """Return the ROC AUC from each class's `weights` by rank, highest score first. A tie counts as half."""
    negatives, positives = weights
    higher_positives = positives.cumsum(axis=-1) - positives / 2
    return (higher_positives * negatives).sum(axis=-1) / (positives.sum(axis=-1) * negatives.sum(axis=-1))


def compute_average_precision(context: MetricContext, weights: list[Float64Array]) -> Any:
    """Return the average precision from each class's `weights` by rank, highest score first."""
    negatives, positives = weights
    precisions = positives.cumsum(axis=-1) / np.maximum((positives + negatives).cumsum(axis=-1), 1e-300)
    return (precisions * positives).sum(axis=-1) / positives.sum(axis=-1)


def compute_mean(values: Float64Array) -> Any:
    return values.mean(axis=-1)


def compute_median(values: Float64Array) -> Any:
    return np.median(values, axis=-1)


def compute_log_mean(values: Float64Array) -> Any:
    """Return the prediction that minimizes the RMSLE of `values`, along the last axis."""
    return np.expm1(np.log1p(np.maximum(values, 0)).mean(axis=-1))


def compute_inverse_weighted_median(values: Float64Array) -> Float64Array:
    """Return the prediction that minimizes the MAPE of `values`: their median weighted by 1 / |value|.

    It reduces the last axis. Values much nearer to zero than the median come from a linear model's errors, and get
    no weight.
    """
    sorted_values = np.sort(values, axis=-1)
    magnitudes = np.abs(sorted_values)
    median_magnitude = np.abs(np.median(sorted_values, axis=-1, keepdims=True))
    is_included = magnitudes > _MIN_RELATIVE_MAGNITUDE * median_magnitude
    cumulative_weights = np.where(is_included, 1 / np.maximum(magnitudes, 1e-290), 0).cumsum(axis=-1)
    median_indices = (cumulative_weights >= cumulative_weights[..., -1:] / 2).argmax(axis=-1, keepdims=True)
    return np.take_along_axis(sorted_values, median_indices, axis=-1)[..., 0]
