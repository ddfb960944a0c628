"""Activation functions. Each returns its value a(z) and its derivative a'(z), which the backward pass reuses."""

from cuvee.engine.simd.elementary import sigmoid_and_softplus
from cuvee.engine.simd.jit import jit_inline
from cuvee.engine.simd.tiles import Tile, fma, maximum, minimum, where

_TANH_SERIES_MAX_SQUARE = 0.04  # the Taylor series is used for |z| < 0.2


@jit_inline
def leaky_relu(z: Tile, leak: float) -> tuple[Tile, Tile]:
    """Compute z if z > 0 and leak * z otherwise. A `leak` of 0 gives ReLU, and 1 gives the identity."""
    derivative = where(z > 0.0, 1.0, leak)
    return derivative * z, derivative


@jit_inline
def hard_swish(z: Tile) -> tuple[Tile, Tile]:
    """Compute z * gate, where the gate rises linearly from 0 at z = -3 to 1 at z = 3."""
    gate = minimum(maximum(fma(z, 1 / 6, 0.5), 0.0), 1.0)
    return z * gate, where(abs(z) < 3.0, fma(z, 1 / 6, gate), gate)


@jit_inline
def logistic(z: Tile) -> tuple[Tile, Tile]:
    """Compute 1 / (1 + e^-z)."""
    value = sigmoid_and_softplus(z)[0]
    return value, value * (1.0 - value)


@jit_inline
def tanh(z: Tile) -> tuple[Tile, Tile]:
    """Compute 2 logistic(2z) - 1, or a Taylor series near zero, where that subtraction loses precision."""
    square = z * z
    series = z * fma(fma(fma(square, -17 / 315, 2 / 15), square, -1 / 3), square, 1.0)
    value = where(square < _TANH_SERIES_MAX_SQUARE, series, fma(sigmoid_and_softplus(z + z)[0], 2.0, -1.0))
    return value, 1.0 - value * value
