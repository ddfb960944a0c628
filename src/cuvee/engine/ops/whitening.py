"""A reparameterization with which a layer learns as if its inputs were partly whitened: weights = P @ parameters.

P = I + U diag(s - 1) Uᵀ scales a few principal directions U of the inputs by the factors s. The cost is four low-rank
products per step and none per row. The first layer is never whitened.
"""

from typing import Any

from cuvee.engine.ops.matmul import matmul
from cuvee.engine.simd.jit import jit_inline, jit_internal
from cuvee.engine.simd.views import FLOAT32_VIEW, Record, View, build_record_dtype

WHITENING_RECORD = build_record_dtype(
    rank="i8",  # 0 if the layer's weights are its parameters
    directions=FLOAT32_VIEW,  # (rank, fan_in): Uᵀ
    scaled_directions=FLOAT32_VIEW,  # (fan_in, rank): U diag(s - 1)
    projections=FLOAT32_VIEW,  # (rank, width): a buffer for the product of Uᵀ and a matrix
    parameters=FLOAT32_VIEW,  # (fan_in, width)
    parameter_gradient=FLOAT32_VIEW,  # (fan_in, width)
)


@jit_inline
def whitening_forward(layers: Any, zero_matrix: View) -> None:
    """Compute weights = P @ parameters, both (fan_in, width), for every whitened layer."""
    for layer_index in range(1, len(layers)):
        layer = layers[layer_index]
        if layer.whitening.rank:
            _apply_preconditioner(layer.weights, layer.whitening.parameters, layer, zero_matrix)


@jit_inline
def whitening_backward(layers: Any, zero_matrix: View) -> None:
    """Compute dL/dparameters = Pᵀ dL/dweights, both (fan_in, width), for every whitened layer. P is symmetric."""
    for layer_index in range(1, len(layers)):
        layer = layers[layer_index]
        if layer.whitening.rank:
            _apply_preconditioner(layer.whitening.parameter_gradient, layer.weight_gradient, layer, zero_matrix)


@jit_internal
def _apply_preconditioner(out: View, matrix: View, layer: Record, zero_matrix: View) -> None:
    """Compute out = P @ matrix, both (fan_in, width)."""
    whitening = layer.whitening
    fan_in = layer.fan_in
    width = layer.width
    matmul(whitening.projections, whitening.directions, matrix, (whitening.rank, fan_in, width), zero_matrix)
    matmul(out, whitening.scaled_directions, whitening.projections, (fan_in, whitening.rank, width), matrix)
