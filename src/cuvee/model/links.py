"""Inverse link functions, which convert scores to means and probabilities."""

import numpy as np

from cuvee.utils.arrays import Float32Array, Float64Array

LINK_BY_LOSS = {"poisson": "exp", "tweedie": "exp", "gamma": "exp", "sigmoid": "logistic", "softmax": "softmax"}
"""The inverse link of each loss. That of any other loss is the identity."""

MAX_EXPONENT = 700  # exp overflows float64 above 709


def apply_link(link: str, scores: Float32Array | Float64Array) -> Float64Array:
    """Apply the inverse link named `link` to `scores`, of shape (outputs, rows), in float64."""
    z = scores.astype(np.float64)
    if link == "exp":
        np.exp(np.minimum(z, MAX_EXPONENT, out=z), out=z)
    elif link == "logistic":
        z = 1 / (1 + np.exp(-np.maximum(z, -MAX_EXPONENT)))
    elif link == "softmax":
        z -= z.max(axis=0)
        np.exp(z, out=z)
        z /= z.sum(axis=0)
    return z
