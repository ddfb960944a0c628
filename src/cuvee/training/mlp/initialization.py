"""The initial weights of a single MLP."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from cuvee.errors import CuveeError
from cuvee.utils.arrays import Float64Array
from cuvee.utils.limits import check_model_size

LayerParameters: TypeAlias = tuple[Float64Array, Float64Array]
"""Weights of shape (fan_in, fan_out), and biases of shape (fan_out,)."""
Initializer: TypeAlias = Callable[[int, int, np.random.RandomState], LayerParameters]
"""A user's function from `fan_in`, `fan_out` and a generator to one layer's parameters."""

INITIALIZATION_SCHEMES = ("glorot", "he", "unit_max")
_UNIT_MAX_MARGIN = 1.01  # keeps the largest weight just below 1


def initialize_layers(
    scheme: str | Initializer, layer_sizes: Sequence[int], activation: str, rng: np.random.RandomState
) -> tuple[list[Float64Array], list[Float64Array]]:
    """Return the weights and the biases of each layer. `layer_sizes` runs from the inputs to the outputs."""
    shapes = list(pairwise(layer_sizes))
    check_model_size(np.dtype(np.float32).itemsize * sum(fan_in * fan_out for fan_in, fan_out in shapes))
    layers = []
    for layer_index, (fan_in, fan_out) in enumerate(shapes):
        if callable(scheme):
            layers.append(_call_initializer(scheme, fan_in, fan_out, rng))
        elif scheme == "glorot":
            layers.append(_draw_glorot_layer(fan_in, fan_out, activation, rng))
        elif scheme == "he":
            layers.append(_draw_he_layer(fan_in, fan_out, rng, is_output_layer=layer_index == len(shapes) - 1))
        else:
            layers.append(_draw_unit_max_layer(fan_in, fan_out, rng))
    return [weights for weights, _ in layers], [bias for _, bias in layers]


def _call_initializer(
    initializer: Initializer, fan_in: int, fan_out: int, rng: np.random.RandomState
) -> LayerParameters:
    """Call the user's `initializer`, and check the shapes that it returns."""
    weights, bias = initializer(fan_in, fan_out, rng)
    if np.shape(weights) != (fan_in, fan_out) or np.shape(bias) != (fan_out,):
        raise CuveeError(
            f"init must return weights of shape ({fan_in}, {fan_out}) and {fan_out} biases,"
            f" but it returned the shapes {np.shape(weights)} and {np.shape(bias)}."
        )
    return weights, bias


def _draw_glorot_layer(fan_in: int, fan_out: int, activation: str, rng: np.random.RandomState) -> LayerParameters:
    """Draw uniform parameters in scikit-learn's order, so that the same seed gives the same weights."""
    numerator = 2 if activation == "logistic" else 6
    bound = np.sqrt(numerator / (fan_in + fan_out))
    weights = rng.uniform(-bound, bound, (fan_in, fan_out))
    bias = rng.uniform(-bound, bound, fan_out)
    return weights, bias


def _draw_he_layer(fan_in: int, fan_out: int, rng: np.random.RandomState, is_output_layer: bool) -> LayerParameters:
    """Draw normal parameters of variance `2 / fan_in`, except that the output layer's biases have variance 1."""
    std = np.sqrt(2 / fan_in)
    weights = rng.normal(0, std, (fan_in, fan_out))
    bias = rng.normal(0, 1 if is_output_layer else std, fan_out)
    return weights, bias


def _draw_unit_max_layer(fan_in: int, fan_out: int, rng: np.random.RandomState) -> LayerParameters:
    """Draw normal weights, scaled to lie strictly between -1 and 1, with biases of 0."""
    weights = rng.normal(size=(fan_in, fan_out))
    weights /= _UNIT_MAX_MARGIN * np.abs(weights).max()
    return weights, np.zeros(fan_out)
