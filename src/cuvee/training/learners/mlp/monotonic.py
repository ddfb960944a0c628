"""Bounds on a network's parameters that make it monotonic in the constrained inputs.

Each hidden unit has a sign: it increases with those inputs (1), decreases with them (-1), or ignores them (0). Each
weight is restricted to the sign that preserves this. ReLU is convex, so increasing units contribute convex functions
and decreasing units contribute concave ones.
"""

import numpy as np

from cuvee.engine.network import Architecture, Network
from cuvee.engine.ops.embedding import EMBEDDING_STRIDE
from cuvee.utils.arrays import Float32Array, IndexArray

# The fraction of a layer's units with a nonzero sign is linear in the fraction of the inputs that are constrained.
_MIN_SIGNED_UNIT_FRACTION = 0.4
_SIGNED_UNIT_FRACTION_SLOPE = 0.5
_MIN_SIGNED_UNIT_COUNT = 2  # one of each sign
_REFLECTION_FACTOR = -0.5


def compute_monotonic_bounds(architecture: Architecture, constraints: IndexArray) -> Float32Array:
    """Return shape (2, parameters): the lower and upper bounds, for `constraints` of 1, -1 or 0 per dense input."""
    lower = Network(architecture)
    upper = Network(architecture)
    for name in architecture.slots:
        lower[name][...] = -np.inf
        upper[name][...] = np.inf

    embedded_constraints = constraints[: architecture.embedded_count]
    embedding_signs = embedded_constraints.repeat(architecture.embedding_width)
    input_signs = np.concatenate([embedding_signs, constraints, np.zeros(architecture.sparse_count, np.int64)])
    lower["input_scale"][input_signs != 0] = 0
    if architecture.embedded_count:
        # Every embedding output of a constrained feature increases with that feature.
        lower["rises"][:, embedded_constraints.repeat(EMBEDDING_STRIDE) != 0] = 0

    extra_fraction = _SIGNED_UNIT_FRACTION_SLOPE * np.count_nonzero(constraints) / len(constraints)
    signed_fraction = _MIN_SIGNED_UNIT_FRACTION + extra_fraction
    for layer_index, width in enumerate(architecture.hidden_layer_sizes):
        unit_indices = np.arange(width)
        is_signed = unit_indices < max(signed_fraction * width, _MIN_SIGNED_UNIT_COUNT)
        unit_signs = np.where(is_signed, (-1) ** unit_indices, 0)
        name = f"weights_{layer_index}"
        _set_weight_bounds(lower[name], upper[name], input_signs, unit_signs)
        input_signs = unit_signs
    output_signs = np.ones(architecture.output_count, np.int64)
    _set_weight_bounds(lower["head_weights"].T, upper["head_weights"].T, input_signs, output_signs)
    return np.stack([lower.buffer, upper.buffer])


def _set_weight_bounds(
    lower: Float32Array, upper: Float32Array, input_signs: IndexArray, unit_signs: IndexArray
) -> None:
    """Restrict the signs of one layer's weights, whose bounds `lower` and `upper` have shape (inputs, units).

    The weight from a signed input to a unit of sign 0 is fixed at 0. The weights from an input of sign 0 are free.
    """
    weight_signs = np.outer(input_signs, unit_signs)
    is_signed_input = (input_signs != 0)[:, None]
    lower[is_signed_input & (weight_signs >= 0)] = 0
    upper[is_signed_input & (weight_signs <= 0)] = 0


def reflect_into_bounds(network: Network, bounds: Float32Array) -> None:
    """Negate the initial weights of `network` that violate `bounds`, and clip those that still do.

    The negated weights are also halved, since weights of one sign accumulate instead of cancelling.
    """
    lower, upper = bounds
    values = network.buffer
    is_out_of_bounds = (values < lower) | (values > upper)
    values[...] = np.clip(np.where(is_out_of_bounds, _REFLECTION_FACTOR * values, values), lower, upper)
