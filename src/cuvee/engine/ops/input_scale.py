"""A learned scale on each input, with which training can suppress an uninformative column as a whole.

(inputs * scale) @ W equals inputs @ (scale[:, None] * W), so the cost is one pass over W per step and none per row.
"""

from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import jit_internal
from cuvee.engine.simd.memory import load, load_scalar, store, store_scalar
from cuvee.engine.simd.tiles import fma, sum_lanes, zeros
from cuvee.engine.simd.views import FLOAT32_VIEW, Record, build_record_dtype

INPUT_SCALE_RECORD = build_record_dtype(
    input_count="i8",  # 0 if the network has no input scale
    width="i8",  # of the first layer
    scale=FLOAT32_VIEW,  # (input_count,)
    weights=FLOAT32_VIEW,  # (input_count, width): the first layer's parameters
    scaled_weights=FLOAT32_VIEW,  # (input_count, width): the weights that the first layer uses
    scale_gradient=FLOAT32_VIEW,  # (input_count,)
    weight_gradient=FLOAT32_VIEW,  # (input_count, width)
)


@jit_internal
def input_scale_forward(input_scale: Record) -> None:
    """Multiply each row of the weights by its scale.

    Reads:  weights (input_count, width), scale (input_count,)
    Writes: scaled_weights (input_count, width)
    """
    for row in range(input_scale.input_count):
        scale = load_scalar(input_scale.scale, 0, row)
        for column in range(0, input_scale.width, LANE_COUNT):
            store(input_scale.scaled_weights, row, column, load(input_scale.weights, row, column) * scale)


@jit_internal
def input_scale_backward(input_scale: Record) -> None:
    """Convert the gradient of the scaled weights to those of the weights and the scale, by the product rule.

    Reads:  weight_gradient (input_count, width), with respect to scaled_weights
    Writes: weight_gradient (input_count, width), with respect to weights; scale_gradient (input_count,)
    """
    for row in range(input_scale.input_count):
        scale = load_scalar(input_scale.scale, 0, row)
        sums = zeros(1, 1)
        for column in range(0, input_scale.width, LANE_COUNT):
            gradient = load(input_scale.weight_gradient, row, column)
            sums = fma(gradient, load(input_scale.weights, row, column), sums)
            store(input_scale.weight_gradient, row, column, gradient * scale)
        store_scalar(input_scale.scale_gradient, 0, row, sum_lanes(sums))
