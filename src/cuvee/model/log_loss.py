"""The log loss, which calibration, ensemble weighting and the reports all use."""

from typing import Any

import numpy as np

from cuvee.utils.arrays import Float32Array, Float64Array

MIN_PROBABILITY = 1e-7
"""Probabilities are clipped to this, so that one confident error does not make the loss infinite."""


def select_true_probabilities(y_true: Any, probabilities: Float64Array) -> Float64Array:
    """Return the probability that each row's true outcome was given.

    `probabilities` has shape (rows, outputs). For class indices, of shape (rows,), the result has shape (rows, 1).
    For indicators of independent labels, `y_true` and the result have the shape of `probabilities`.
    """
    if y_true.ndim == 1:
        return np.take_along_axis(probabilities, y_true.astype(np.int64)[:, None], axis=1)
    return np.where(y_true > 0, probabilities, 1 - probabilities)


def compute_log_losses(true_probabilities: Float64Array, min_probability: float = MIN_PROBABILITY) -> Float64Array:
    """Return each row's log loss, summed over its labels, from the result of `select_true_probabilities`."""
    return np.asarray(-np.log(np.maximum(true_probabilities, min_probability)).sum(axis=1))


def compute_log_normalizers(logits: Float32Array, link: str) -> Float32Array:
    """Return shape (rows,): the term from which the true logits are subtracted to give the log loss.

    It avoids computing probabilities. `logits` has shape (outputs, rows), and for softmax must be at most 0.
    """
    if link == "softmax":
        return np.asarray(np.log(np.exp(logits).sum(axis=0)))
    return np.asarray((np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))).sum(axis=0))
