"""The backward pass fused with SGD without momentum, for batches of one row.

A weight gradient is then an outer product, which is never stored. Every weight is loaded once, both to propagate the
delta and to be updated.
"""

from typing import Any

from cuvee.engine.ops.matmul import count_wide_columns
from cuvee.engine.ops.optimizer import flush_to_zero, get_group_coefficients
from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import jit_inline, jit_internal
from cuvee.engine.simd.memory import load, load_scalar, load_tile, store, store_scalar
from cuvee.engine.simd.tiles import Tile, fma, get_tile_shape, sum_lanes, zeros
from cuvee.engine.simd.views import Record


@jit_internal
def apply_fused_sgd_step(plan: Record, layers: Any, step: int, row_weight: float) -> Tile:
    """Backpropagate and update the parameters. Return a vector that sums to twice the L2 penalty before the update.

    Reads:   head.deltas (output_count, 1), and every layer's input.values and input.derivatives (1, fan_in)
    Updates: the weights and biases of the head and of every layer

    The weights of layer i are parameter group 2i and its bias is group 2i + 1. The head follows the last layer.
    """
    optimizer = plan.optimizer
    head = plan.head
    gradient_scale = 1.0 / row_weight

    # The head's weights, and the deltas of its input.
    decay_factor, step_size, l2 = _get_sgd_coefficients(optimizer, step, 2 * len(layers), gradient_scale)
    squares = zeros(1, 1)
    for column in range(0, head.fan_in, LANE_COUNT):
        scaled_inputs = load(head.input.values, 0, column) * step_size
        input_gradient = zeros(1, 1)
        for output in range(head.output_count):
            weights = load(head.weights, output, column)
            delta = load_scalar(head.deltas, output, 0)
            input_gradient = fma(weights, delta, input_gradient)
            squares = fma(weights, weights, squares)
            store(head.weights, output, column, fma(scaled_inputs, delta, flush_to_zero(weights * decay_factor)))
        store(head.input.deltas, 0, column, input_gradient * load(head.input.derivatives, 0, column))
    penalty = squares * l2

    # The head's bias.
    decay_factor, step_size, _ = _get_sgd_coefficients(optimizer, step, 2 * len(layers) + 1, gradient_scale)
    for output in range(head.output_count):
        bias = decay_factor * load_scalar(head.bias, 0, output) + step_size * load_scalar(head.deltas, output, 0)
        store_scalar(head.bias, 0, output, bias)

    for layer_index in range(len(layers) - 1, -1, -1):
        layer = layers[layer_index]
        width = layer.width
        has_input_deltas = layer_index > 0

        # The layer's weights, and the deltas of its input.
        decay_factor, step_size, l2 = _get_sgd_coefficients(optimizer, step, 2 * layer_index, gradient_scale)
        if has_input_deltas or l2 > 0 or decay_factor != 1.0:
            for unit in range(layer.fan_in):
                scaled_input = step_size * load_scalar(layer.input.values, 0, unit)
                input_gradient = zeros(1, 1)
                squares = zeros(1, 1)
                for column in range(0, width, LANE_COUNT):
                    weights = load(layer.weights, unit, column)
                    deltas = load(layer.output.deltas, 0, column)
                    input_gradient = fma(weights, deltas, input_gradient)
                    squares = fma(weights, weights, squares)
                    store(layer.weights, unit, column, fma(deltas, scaled_input, flush_to_zero(weights * decay_factor)))
                penalty = fma(squares, l2, penalty)
                if has_input_deltas:
                    input_delta = sum_lanes(input_gradient) * load_scalar(layer.input.derivatives, 0, unit)
                    store_scalar(layer.input.deltas, 0, unit, input_delta)
        else:
            wide_count = count_wide_columns(width)
            _apply_rank_one_update(zeros(1, 4), layer, step_size, 0, wide_count)
            _apply_rank_one_update(zeros(1, 1), layer, step_size, wide_count, width)

        # The layer's bias. Without sparse inputs, `addend` is a view of it.
        decay_factor, step_size, _ = _get_sgd_coefficients(optimizer, step, 2 * layer_index + 1, gradient_scale)
        for column in range(0, width, LANE_COUNT):
            deltas = load(layer.output.deltas, 0, column)
            store(layer.addend, 0, column, fma(deltas, step_size, load(layer.addend, 0, column) * decay_factor))
    return penalty


@jit_inline
def _get_sgd_coefficients(
    optimizer: Record, step: int, group: int, gradient_scale: float
) -> tuple[float, float, float]:
    """Return (decay_factor, step_size, l2), for the update w = decay_factor * w + step_size * dL/dw."""
    learning_rate, weight_decay, l2 = get_group_coefficients(optimizer, step, group)
    return 1.0 - weight_decay - learning_rate * l2 * gradient_scale, -learning_rate * gradient_scale, l2


@jit_inline
def _apply_rank_one_update(
    prototype: Tile, layer: Record, step_size: float, start_column: int, stop_column: int
) -> None:
    """Add step_size * outer(inputs, deltas) to a range of columns of the weights. No delta is propagated."""
    for column in range(start_column, stop_column, get_tile_shape(prototype)[1]):
        scaled_deltas = load_tile(prototype, layer.output.deltas, 0, column, 1) * step_size
        for unit in range(layer.fan_in):
            weights = load_tile(prototype, layer.weights, unit, column, unit + 1)
            store(layer.weights, unit, column, fma(scaled_deltas, load_scalar(layer.input.values, 0, unit), weights))
