"""A fully connected hidden layer: output = a(input @ weights + bias), with one row per sample."""

from cuvee.engine.ops.activations import logistic, tanh
from cuvee.engine.ops.dropout import apply_dropout
from cuvee.engine.ops.matmul import (
    DERIVATIVE_EPILOGUE,
    NO_EPILOGUE,
    Product,
    compute_mixed_precision_product,
    compute_single_row_product,
    dot_rows,
    transpose_matrix,
)
from cuvee.engine.ops.whitening import WHITENING_RECORD
from cuvee.engine.simd.bfloat16 import PACKING_RECORD
from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import inline_ir, jit_internal
from cuvee.engine.simd.memory import load, load_scalar, store, store_scalar
from cuvee.engine.simd.tiles import zeros
from cuvee.engine.simd.views import FLOAT32_VIEW, Record, View, build_record_dtype

# The values of `smooth_activation`.
NO_SMOOTH_ACTIVATION = 0
LOGISTIC = 1
TANH = 2

ACTIVATION_RECORD = build_record_dtype(
    values=FLOAT32_VIEW,  # (row_count, unit_count): a(z)
    values_transposed=FLOAT32_VIEW,  # (unit_count, row_count): the same memory
    derivatives=FLOAT32_VIEW,  # (row_count, unit_count): a'(z)
    deltas=FLOAT32_VIEW,  # (row_count, unit_count): dL/dz
)
"""The buffers between two layers: one layer's `output` is the next layer's `input`."""

LAYER_RECORD = build_record_dtype(
    max_row_count="i8",  # of a chunk
    fan_in="i8",
    width="i8",
    epilogue="i8",  # applies a piecewise activation inside the matrix product
    smooth_activation="i8",  # applied after the matrix product
    leak="f8",
    dropout_rate="f4",
    unit_mask=FLOAT32_VIEW,  # (width,): 1 for a unit, 0 for padding
    trainable_input_count="i8",  # the leading inputs that depend on parameters, and therefore need deltas
    input=ACTIVATION_RECORD,
    output=ACTIVATION_RECORD,
    weights=FLOAT32_VIEW,  # (fan_in, width)
    weights_transposed=FLOAT32_VIEW,  # (width, trainable_input_count): a buffer for a copy
    addend=FLOAT32_VIEW,  # (row_count, width): the broadcast bias, plus the contribution of any sparse inputs
    weight_gradient=FLOAT32_VIEW,  # (fan_in, width)
    bias_gradient=FLOAT32_VIEW,  # (width,)
    whitening=WHITENING_RECORD,
    packing=PACKING_RECORD,
)


@inline_ir
def dense_forward(layer: Record, row_count: int, is_training: bool, dropout_counter: int) -> None:
    """Compute the layer's activations and their derivatives.

    Reads:  input.values (row_count, fan_in), weights (fan_in, width), addend (row_count, width)
    Writes: output.values and output.derivatives (row_count, width)
    """
    product = Product(
        out=layer.output.values,
        addend=layer.addend,
        left=layer.input.values,
        right=layer.weights,
        inner_count=layer.fan_in,
        derivatives=layer.output.derivatives,
        epilogue=layer.epilogue,
        leak=layer.leak,
    )
    if layer.max_row_count == 1:
        compute_single_row_product(product, layer.width)
    else:
        compute_mixed_precision_product(layer.packing, product, row_count, layer.width)
    has_dropout = is_training and layer.dropout_rate > 0
    if has_dropout or layer.smooth_activation != NO_SMOOTH_ACTIVATION:
        _apply_activation_and_dropout(layer, row_count, has_dropout, dropout_counter)


@inline_ir
def dense_backward(layer: Record, row_count: int, is_accumulating: bool, zero_matrix: View) -> None:
    """Compute the layer's gradients and the deltas of its input.

    Reads:  output.deltas (row_count, width), input.values and input.derivatives (row_count, fan_in)
    Writes: weight_gradient (fan_in, width), bias_gradient (width,), input.deltas (row_count, trainable_input_count)

    `is_accumulating` is set for every chunk of a batch after the first, which adds to the gradients.
    """
    x = layer.input
    deltas = layer.output.deltas
    width = layer.width

    # dL/dW = xᵀ δ
    previous_gradient = layer.weight_gradient if is_accumulating else zero_matrix
    gradient_product = Product(
        out=layer.weight_gradient,
        addend=previous_gradient,
        left=x.values_transposed,
        right=deltas,
        inner_count=row_count,
        derivatives=zero_matrix,  # unused
        epilogue=NO_EPILOGUE,
        leak=0.0,
    )
    compute_mixed_precision_product(layer.packing, gradient_product, layer.fan_in, width)

    # dL/db = the sum of δ over rows
    _sum_rows(layer.bias_gradient, deltas, row_count, width, is_accumulating)

    # input δ = (δ Wᵀ) * a'(input z)
    if layer.max_row_count == 1:  # for one row, transposing the weights costs more than it saves
        for unit in range(layer.trainable_input_count):
            input_gradient = dot_rows(deltas, 0, layer.weights, unit, width)
            store_scalar(x.deltas, 0, unit, input_gradient * load_scalar(x.derivatives, 0, unit))
    elif layer.trainable_input_count > 0:
        if not is_accumulating:
            transpose_matrix(layer.weights_transposed, layer.weights, layer.trainable_input_count, width)
        delta_product = Product(
            out=x.deltas,
            addend=zero_matrix,
            left=deltas,
            right=layer.weights_transposed,
            inner_count=width,
            derivatives=x.derivatives,
            epilogue=DERIVATIVE_EPILOGUE,
            leak=0.0,
        )
        compute_mixed_precision_product(layer.packing, delta_product, row_count, layer.trainable_input_count)


@jit_internal
def _apply_activation_and_dropout(layer: Record, row_count: int, has_dropout: bool, dropout_counter: int) -> None:
    """Apply the smooth activation and dropout in place to `layer.output` (row_count, width).

    They are not epilogues because they need more registers than the product's tiles leave free.
    """
    output = layer.output
    for row in range(row_count):
        for column in range(0, layer.width, LANE_COUNT):
            value = load(output.values, row, column)
            derivative = load(output.derivatives, row, column)
            if layer.smooth_activation == LOGISTIC:
                value, derivative = logistic(value)
                value *= load(layer.unit_mask, 0, column)  # padding must stay 0, but logistic(0) is 0.5
            elif layer.smooth_activation == TANH:
                value, derivative = tanh(value)
            if has_dropout:
                counter = dropout_counter + row * layer.width + column
                value, derivative = apply_dropout(value, derivative, layer.dropout_rate, counter)
            store(output.values, row, column, value)
            store(output.derivatives, row, column, derivative)


@jit_internal
def _sum_rows(sums: View, matrix: View, row_count: int, column_count: int, is_accumulating: bool) -> None:
    """Sum the rows of `matrix` (row_count, column_count) into `sums` (column_count,)."""
    for column in range(0, column_count, LANE_COUNT):
        even_sums = load(sums, 0, column) if is_accumulating else zeros(1, 1)
        odd_sums = load(matrix, row_count - 1, column) if row_count % 2 else zeros(1, 1)
        for row in range(0, row_count - 1, 2):  # two accumulators hide the latency of the additions
            even_sums += load(matrix, row, column)
            odd_sums += load(matrix, row + 1, column)
        store(sums, 0, column, even_sums + odd_sums)
