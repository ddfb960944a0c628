"""Probability calibration from out-of-fold scores: temperature scaling and Platt scaling."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from cuvee.model.links import apply_link
from cuvee.model.log_loss import compute_log_losses, compute_log_normalizers, select_true_probabilities
from cuvee.utils.arrays import Float32Array, Float64Array

_MAX_SCORE_COUNT = 200_000  # with more, the rows are subsampled
_PRIOR_ROW_COUNT = 20.0  # the weight of the prior that no calibration is needed
_INVERSE_TEMPERATURE_BOUNDS = (0.2, 3)
_INVERSE_TEMPERATURE_TOLERANCE = 0.01
_PLATT_LOSS_TOLERANCE = 1e-5
_PLATT_PROBABILITY_OFFSET = 1e-300  # keeps the logarithm finite, where clipping would contradict the gradient


def fit_inverse_temperature(scores: Float32Array, y_true: Float32Array, weights: Float64Array, link: str) -> float:
    """Return the factor on `scores`, of shape (outputs, rows), that minimizes the weighted log loss.

    `y_true` holds class indices of shape (rows, 1) for the softmax link, and otherwise indicators of shape
    (rows, outputs). A single factor cannot change a predicted class, so it never undoes class weights.
    """
    stride = scores.size // _MAX_SCORE_COUNT + 1
    logits = scores[:, ::stride]
    labels = y_true[::stride].T
    row_weights = weights[::stride] / weights[::stride].mean()
    if link == "softmax":
        logits = logits - logits.max(axis=0)
        true_logits = np.take_along_axis(logits, labels.astype(np.int64), axis=0)[0]
    else:
        true_logits = (logits * labels).sum(axis=0)

    def compute_objective(factor: float) -> float:
        losses = compute_log_normalizers(logits * np.float32(factor), link) - factor * true_logits
        return float((losses * row_weights).sum()) + _PRIOR_ROW_COUNT * (factor - 1) ** 2

    result = minimize_scalar(
        compute_objective, bounds=_INVERSE_TEMPERATURE_BOUNDS, options={"xatol": _INVERSE_TEMPERATURE_TOLERANCE}
    )
    return float(result.x)


def fit_platt_scaling(
    centered_scores: Float64Array,
    indicators: Float64Array,
    weights: Float64Array,
    link: str,
    initial_bias: Float64Array,
    min_factor_precision: float = 0.02,
) -> tuple[float, Float64Array]:
    """Return the `factor` and `bias` for which the logits `factor * centered_scores + bias` minimize the log loss.

    A weak Gaussian prior keeps them finite. Its mean is a factor of 0 and `initial_bias`.

    Parameters
    ----------
    centered_scores : shape (rows, outputs)
        A ridge regression's out-of-fold predictions of `indicators`, minus its mean target.
    indicators : shape (rows, outputs)
        1 for a true class or label, and otherwise 0.
    weights : shape (rows, 1)
    link : "softmax" or "logistic"
    initial_bias : shape (outputs,)
    min_factor_precision : float
        The prior precision of the factor is this plus half the mean square of `centered_scores`.
    """
    # The parameter vector is the factor, followed by the biases.
    prior_mean = np.r_[0.0, initial_bias]
    factor_precision = min_factor_precision + np.square(centered_scores).mean() / 2
    prior_precision = np.r_[factor_precision, np.ones(len(initial_bias))]

    def compute_objective_and_gradient(parameters: Float64Array) -> tuple[float, Float64Array]:
        logits = centered_scores * parameters[0] + parameters[1:]
        probabilities = apply_link(link, logits.T).T
        deviations = parameters - prior_mean
        loss = (weights * _compute_output_losses(indicators, probabilities, link)).sum()
        penalty = (prior_precision * deviations**2).sum() / 2
        logit_gradient = weights * (probabilities - indicators)
        loss_gradient = np.r_[(logit_gradient * centered_scores).sum(), logit_gradient.sum(axis=0)]
        return loss + penalty, loss_gradient + prior_precision * deviations

    bounds = [(0, None)] + [(None, None)] * len(initial_bias)
    result = minimize(
        compute_objective_and_gradient, prior_mean, jac=True, bounds=bounds, options={"ftol": _PLATT_LOSS_TOLERANCE}
    )
    return float(result.x[0]), result.x[1:]


def _compute_output_losses(indicators: Float64Array, probabilities: Float64Array, link: str) -> Float64Array:
    """Return each output's term of the log loss, shape (rows, outputs). For softmax, only the true class has one."""
    true_probabilities = select_true_probabilities(indicators, probabilities) + _PLATT_PROBABILITY_OFFSET
    losses = compute_log_losses(true_probabilities[:, np.newaxis, :], min_probability=0.0)
    return indicators * losses if link == "softmax" else losses
