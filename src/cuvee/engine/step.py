"""The training step: forward pass, loss, backward pass and update. The operations that it calls are in `ops/`.

A plan is the record that describes one thread's network, data and buffers, and `layers` is an array of `LAYER_RECORD`.
`Workspace` builds both. A position is an index into `plan.data.row_indices`, and a chunk is the `row_count` rows from
the position `start`.
"""

from typing import Any

import numpy as np

from cuvee.engine.ops.dense import dense_backward, dense_forward
from cuvee.engine.ops.embedding import (
    EMBEDDING_RECORD,
    embedding_backward,
    embedding_forward,
    knots_backward,
    knots_forward,
)
from cuvee.engine.ops.head import HEAD_RECORD, head_backward, head_forward
from cuvee.engine.ops.input_scale import INPUT_SCALE_RECORD, input_scale_backward, input_scale_forward
from cuvee.engine.ops.losses import LOSS_RECORD, compute_loss_and_deltas
from cuvee.engine.ops.optimizer import NO_SOLVER, OPTIMIZER_RECORD, apply_optimizer_step
from cuvee.engine.ops.ordinal import ordinal_backward, ordinal_forward
from cuvee.engine.ops.single_row import apply_fused_sgd_step
from cuvee.engine.ops.sparse import SPARSE_RECORD, sparse_backward, sparse_forward
from cuvee.engine.ops.whitening import whitening_backward, whitening_forward
from cuvee.engine.simd.batch import DATA_RECORD, gather_inputs, gather_targets
from cuvee.engine.simd.chunks import (
    CORRECT_SUM,
    L2_PENALTY,
    LOSS_SUM,
    WEIGHT_SUM,
    add_statistic,
    locate_chunk,
    sum_batch_weight,
    synchronize_threads,
)
from cuvee.engine.simd.jit import inline_ir, jit_inline, jit_internal, jit_kernel
from cuvee.engine.simd.memory import load_scalar, store_scalar
from cuvee.engine.simd.views import FLOAT32_VIEW, FLOAT64_VIEW, Record, build_record_dtype
from cuvee.utils.arrays import IndexArray

PLAN_RECORD = build_record_dtype(
    max_row_count="i8",  # of a chunk, which is the workspace's capacity
    layer_count="i8",  # hidden layers only
    is_frozen="i8",  # whether `parameters_forward` has run on parameters that no longer change
    thread_index="i8",
    is_fused_sgd="i8",  # whether the step uses ops/single_row.py
    dropout_seed="i8",
    zero_matrix=FLOAT32_VIEW,  # one row of zeros, broadcast to any row count
    dense_inputs=FLOAT32_VIEW,  # (max_row_count, dense_count): the dense part of the first layer's input
    statistics=FLOAT64_VIEW,  # (step_count * thread_count, len(STATISTICS))
    data=DATA_RECORD,
    embedding=EMBEDDING_RECORD,
    input_scale=INPUT_SCALE_RECORD,
    sparse=SPARSE_RECORD,
    head=HEAD_RECORD,
    loss=LOSS_RECORD,
    optimizer=OPTIMIZER_RECORD,
)

_LAYER_SEED_STRIDE = 0x9E3779B9  # 2^32 divided by the golden ratio: separates the layers' dropout counters


@jit_kernel
def train_batches(
    plans: Any, layers: Any, barrier: IndexArray, batch_size: int, position: int, stop_position: int
) -> int:
    """Train with plans[0] from `position` until `stop_position` is reached. Return the position to resume from.

    Training stops at the end of a chunk, which may be in the middle of a batch.
    """
    plan = plans[0]
    step = position // batch_size
    while position < stop_position:
        chunk = locate_chunk(plan, position, step, batch_size)
        if chunk.is_first_in_batch:
            parameters_forward(plan)
            whitening_forward(layers, plan.zero_matrix)
        gather_targets(plan.loss, plan.data, chunk.start, chunk.row_count)  # early, to hide the loads' latency
        network_forward(plan, layers, chunk.start, chunk.row_count, np.bool_(True))
        compute_loss(plan, chunk.row_count, chunk.statistics_row)
        if plan.is_fused_sgd:
            backpropagate_and_update(plan, layers, step)
        else:
            network_backward(plan, layers, chunk.start, chunk.row_count, not chunk.is_first_in_batch)
            if chunk.is_last_in_batch:
                parameters_backward(plan)
                whitening_backward(layers, plan.zero_matrix)
                update_parameters(plan, barrier, step, chunk.statistics_row)
        position = chunk.next_position
        step += chunk.is_last_in_batch
    return position


@jit_inline
def parameters_forward(plan: Record) -> None:
    """Run the part of the forward pass that depends only on the parameters, once per batch."""
    if plan.embedding.column_count:
        knots_forward(plan.embedding)
    if plan.input_scale.input_count:
        input_scale_forward(plan.input_scale)


@jit_inline
def parameters_backward(plan: Record) -> None:
    """Run the backward pass of `parameters_forward`, after the batch's last chunk."""
    if plan.embedding.column_count:
        knots_backward(plan.embedding)
    if plan.input_scale.input_count:
        input_scale_backward(plan.input_scale)


@jit_internal
def network_forward(plan: Record, layers: Any, start: int, row_count: int, is_training: np.bool_) -> None:
    """Compute a chunk's scores.

    Reads:  the dataset's rows at data.row_indices[start : start + row_count]
    Writes: every layer's output (row_count, width), head.scores (output_count, row_count)

    `is_training` is a NumPy boolean because Numba would compile separate copies for the literals True and False.
    """
    if plan.embedding.column_count:
        embedding_forward(plan.embedding, plan.data, start, row_count)
    gather_inputs(plan.dense_inputs, plan.data, start, row_count)
    if plan.sparse.column_count:
        sparse_forward(plan.sparse, layers[0], plan.data, start, row_count)
    for layer_index in range(len(layers)):
        layer = layers[layer_index]
        dropout_counter = plan.dropout_seed + layer_index * _LAYER_SEED_STRIDE + start * layer.width
        dense_forward(layer, row_count, bool(is_training), dropout_counter)
    head_forward(plan.head, row_count, bool(is_training))
    if plan.head.ordinal_freedom:
        ordinal_forward(plan.head, row_count)


@jit_internal
def network_backward(plan: Record, layers: Any, start: int, row_count: int, is_accumulating: bool) -> None:
    """Compute the gradient of a chunk's summed loss. If `is_accumulating`, add it to that of the earlier chunks.

    Reads:  head.deltas (output_count, row_count), every layer's output (row_count, width)
    Writes: this thread's gradient (buffer_size,)
    """
    if plan.head.ordinal_freedom:
        ordinal_backward(plan.head, row_count)
    head_backward(plan.head, row_count, is_accumulating, plan.zero_matrix)
    for layer_index in range(len(layers) - 1, -1, -1):
        dense_backward(layers[layer_index], row_count, is_accumulating, plan.zero_matrix)
    if plan.sparse.column_count:
        sparse_backward(plan.sparse, layers[0], plan.data, start, row_count, is_accumulating)
    if plan.embedding.column_count:
        embedding_backward(plan.embedding, plan.data, start, row_count, is_accumulating)


@jit_inline
def compute_loss(plan: Record, row_count: int, statistics_row: int) -> None:
    """Compute `head.deltas` from `head.scores`, both (output_count, row_count), and add the loss to the statistics."""
    loss_sums, weight_sums, correct_sums = compute_loss_and_deltas(plan.loss, plan.head, row_count)
    add_statistic(plan, statistics_row, LOSS_SUM, loss_sums)
    add_statistic(plan, statistics_row, WEIGHT_SUM, weight_sums)
    add_statistic(plan, statistics_row, CORRECT_SUM, correct_sums)


@inline_ir
def update_parameters(plan: Record, barrier: IndexArray, step: int, statistics_row: int) -> None:
    """Apply the batch's gradient. Every thread updates a separate range of the parameters."""
    synchronize_threads(plan, barrier)
    batch_weight = sum_batch_weight(plan, step)
    if batch_weight > 0 and plan.optimizer.solver_index != NO_SOLVER:
        penalty = 0.5 * apply_optimizer_step(plan.optimizer, step, batch_weight)
        add_statistic(plan, statistics_row, L2_PENALTY, penalty)
    synchronize_threads(plan, barrier)


@inline_ir
def backpropagate_and_update(plan: Record, layers: Any, step: int) -> None:
    """Run the backward pass and the update in one pass, for SGD without momentum on one row and one thread."""
    row_weight = load_scalar(plan.statistics, step, WEIGHT_SUM)
    if row_weight > 0:
        penalty = 0.5 * apply_fused_sgd_step(plan, layers, step, row_weight)
        add_statistic(plan, step, L2_PENALTY, penalty)


@jit_kernel
def predict_scores(plans: Any, layers: Any, scores: Any, start_position: int, stop_position: int) -> None:
    """Fill scores[:, start_position:stop_position], where `scores` is (total output count, position_count).

    `plans` has one record per network. The networks' `layers`, and their rows of `scores`, are concatenated.
    """
    first_output = 0
    first_layer = 0
    for network_index in range(len(plans)):
        plan = plans[network_index]
        if not plan.is_frozen:
            parameters_forward(plan)
        for start in range(start_position, stop_position, plan.max_row_count):
            row_count = min(plan.max_row_count, stop_position - start)
            network_layers = layers[first_layer : first_layer + plan.layer_count]
            network_forward(plan, network_layers, start, row_count, np.bool_(False))
            for output in range(plan.head.output_count):
                for row in range(row_count):
                    scores[first_output + output, start + row] = load_scalar(plan.head.scores, output, row)
        first_output += plan.head.output_count
        first_layer += plan.layer_count


@jit_kernel
def evaluate_loss(plans: Any, scores: Any) -> None:
    """Add the loss of `scores` (output_count, position_count) to the statistics of plans[0], one row per chunk."""
    plan = plans[0]
    for start in range(0, scores.shape[1], plan.max_row_count):
        row_count = min(plan.max_row_count, scores.shape[1] - start)
        for output in range(plan.head.output_count):
            for row in range(row_count):
                store_scalar(plan.head.scores, output, row, scores[output, start + row])
        gather_targets(plan.loss, plan.data, start, row_count)
        compute_loss(plan, row_count, start // plan.max_row_count)
