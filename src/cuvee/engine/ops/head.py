"""The linear output layer, computed transposed: scores = weights @ inputs.T + bias.

The scores have one row per output and one column per sample. A single output therefore needs no padding to a vector,
and the loss processes a vector of samples at a time.
"""

from cuvee.engine.ops.dense import ACTIVATION_RECORD
from cuvee.engine.ops.matmul import (
    count_wide_columns,
    dot_row_block,
    dot_rows,
    matmul,
    matmul_with_derivatives,
    transpose_matrix,
)
from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import inline_ir, jit_inline, jit_internal
from cuvee.engine.simd.memory import load, load_scalar, load_tile, store, store_scalar
from cuvee.engine.simd.tiles import Tile, broadcast, get_tile_shape, sum_lanes, zeros
from cuvee.engine.simd.views import FLOAT32_VIEW, Record, View, build_record_dtype

HEAD_RECORD = build_record_dtype(
    fan_in="i8",
    output_count="i8",
    ordinal_freedom="f4",  # positive for ordinal classes: see ordinal.py
    input=ACTIVATION_RECORD,
    inputs_transposed=FLOAT32_VIEW,  # (fan_in, row_count): a buffer for a copy
    weights=FLOAT32_VIEW,  # (output_count, fan_in)
    bias=FLOAT32_VIEW,  # (output_count,)
    scores=FLOAT32_VIEW,  # (output_count, row_count)
    deltas=FLOAT32_VIEW,  # (output_count, row_count): dL/dscores
    deltas_transposed=FLOAT32_VIEW,  # (row_count, output_count): the same memory
    weight_gradient=FLOAT32_VIEW,  # (output_count, fan_in)
    bias_gradient=FLOAT32_VIEW,  # (output_count,)
)


@inline_ir
def head_forward(head: Record, row_count: int, is_training: bool) -> None:
    """Compute the scores.

    Reads:  input.values (row_count, fan_in), weights (output_count, fan_in), bias (output_count,)
    Writes: scores (output_count, row_count)
    """
    # This path sums in a different order. Prediction avoids it, so that a score does not depend on the row count.
    if is_training and row_count == 1:
        for output in range(head.output_count):
            weighted_sum = dot_rows(head.input.values, 0, head.weights, output, head.fan_in)
            store(head.scores, output, 0, broadcast(weighted_sum + load_scalar(head.bias, 0, output)))
        return
    if head.output_count == 1:  # for one output, transposing the inputs costs more than it saves
        for row in range(0, row_count, LANE_COUNT):
            weighted_sums = dot_row_block(head.input.values, row, head.weights, head.fan_in)
            store(head.scores, 0, row, weighted_sums + load_scalar(head.bias, 0, 0))
        return
    for output in range(head.output_count):
        for row in range(0, row_count, LANE_COUNT):
            store(head.scores, output, row, broadcast(load_scalar(head.bias, 0, output)))
    transpose_matrix(head.inputs_transposed, head.input.values, row_count, head.fan_in)
    shape = (head.output_count, head.fan_in, row_count)
    matmul(head.scores, head.weights, head.inputs_transposed, shape, head.scores)


@inline_ir
def head_backward(head: Record, row_count: int, is_accumulating: bool, zero_matrix: View) -> None:
    """Compute the head's gradients and the deltas of its input.

    Reads:  deltas (output_count, row_count), input.values and input.derivatives (row_count, fan_in)
    Writes: weight_gradient (output_count, fan_in), bias_gradient (output_count,), input.deltas (row_count, fan_in)
    """
    # dL/db = the sum of δ over samples
    for output in range(head.output_count):
        sums = zeros(1, 1)
        for row in range(0, row_count, LANE_COUNT):
            sums += load(head.deltas, output, row)
        bias_gradient = sum_lanes(sums) + (load_scalar(head.bias_gradient, 0, output) if is_accumulating else 0)
        store_scalar(head.bias_gradient, 0, output, bias_gradient)

    x = head.input
    previous_gradient = head.weight_gradient if is_accumulating else zero_matrix
    if head.output_count == 1:
        _single_output_backward(head, row_count, previous_gradient)
        return

    # dL/dW = δ x
    gradient_shape = (head.output_count, row_count, head.fan_in)
    matmul(head.weight_gradient, head.deltas, x.values, gradient_shape, previous_gradient)

    # input δ = (δᵀ W) * a'(input z)
    delta_shape = (row_count, head.output_count, head.fan_in)
    matmul_with_derivatives(x.deltas, head.deltas_transposed, head.weights, x.derivatives, delta_shape, zero_matrix)


@jit_internal
def _single_output_backward(head: Record, row_count: int, previous_gradient: View) -> None:
    """Compute both products of `head_backward` in one pass. With one output, tiling would be nearly all overhead."""
    wide_count = count_wide_columns(head.fan_in)
    _backpropagate_columns(zeros(1, 4), head, row_count, previous_gradient, 0, wide_count)
    _backpropagate_columns(zeros(1, 1), head, row_count, previous_gradient, wide_count, head.fan_in)


@jit_inline
def _backpropagate_columns(
    prototype: Tile, head: Record, row_count: int, previous_gradient: View, start_column: int, stop_column: int
) -> None:
    """Compute a single output's weight gradient and input deltas, for a range of input columns."""
    for column in range(start_column, stop_column, get_tile_shape(prototype)[1]):
        weights = load_tile(prototype, head.weights, 0, column, 1)
        gradient = load_tile(prototype, previous_gradient, 0, column, 1)
        for row in range(row_count):
            delta = load_scalar(head.deltas, 0, row)
            gradient += load_tile(prototype, head.input.values, row, column, row_count) * delta
            derivatives = load_tile(prototype, head.input.derivatives, row, column, row_count)
            store(head.input.deltas, row, column, weights * delta * derivatives)
        store(head.weight_gradient, 0, column, gradient)
