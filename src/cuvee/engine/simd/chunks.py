"""Splitting a batch into chunks that fit in the cache, and every chunk among the threads.

A batch's gradient is the sum over its chunks. Every thread has a separate workspace, and for every step a separate
row of `plan.statistics`.
"""

from typing import NamedTuple

from cuvee.engine.simd.barrier import wait_at_barrier
from cuvee.engine.simd.jit import jit_inline
from cuvee.engine.simd.memory import load_scalar, store_scalar
from cuvee.engine.simd.tiles import Tile, sum_lanes
from cuvee.engine.simd.views import Record
from cuvee.utils.arrays import IndexArray

# The columns of `plan.statistics`.
LOSS_SUM = 0  # weighted
WEIGHT_SUM = 1
CORRECT_SUM = 2  # the weight of the correctly classified rows
L2_PENALTY = 3
STATISTICS = (LOSS_SUM, WEIGHT_SUM, CORRECT_SUM, L2_PENALTY)


class Chunk(NamedTuple):
    """One thread's part of a chunk: `row_indices[start : start + row_count]`."""

    start: int
    row_count: int
    next_position: int
    """The position at which the next chunk starts, which is the same for all threads."""
    statistics_row: int
    is_first_in_batch: bool
    is_last_in_batch: bool


@jit_inline
def locate_chunk(plan: Record, position: int, step: int, batch_size: int) -> Chunk:
    """Return this thread's part of the chunk that starts at `position`, in the batch of `step`."""
    thread_count = plan.optimizer.thread_count
    batch_stop = min((step + 1) * batch_size, plan.data.position_count)
    chunk_stop = min(position + plan.max_row_count * thread_count, batch_stop)
    start = position
    stop = chunk_stop
    if thread_count > 1:
        start = position + (chunk_stop - position) * plan.thread_index // thread_count
        stop = position + (chunk_stop - position) * (plan.thread_index + 1) // thread_count
    return Chunk(
        start=start,
        row_count=stop - start,
        next_position=chunk_stop,
        statistics_row=step * thread_count + plan.thread_index,
        is_first_in_batch=position == step * batch_size,
        is_last_in_batch=chunk_stop == batch_stop,
    )


@jit_inline
def add_statistic(plan: Record, statistics_row: int, statistic: int, vector: Tile) -> None:
    """Add the sum of the lanes of `vector` to `plan.statistics[statistics_row, statistic]`."""
    total = load_scalar(plan.statistics, statistics_row, statistic) + sum_lanes(vector)
    store_scalar(plan.statistics, statistics_row, statistic, total)


@jit_inline
def synchronize_threads(plan: Record, barrier: IndexArray) -> None:
    if plan.optimizer.thread_count > 1:
        wait_at_barrier(barrier, plan.optimizer.thread_count)


@jit_inline
def sum_batch_weight(plan: Record, step: int) -> float:
    """Return the total row weight of the batch of `step`. Every thread must have added its part."""
    thread_count = plan.optimizer.thread_count
    weight = 0.0
    for statistics_row in range(step * thread_count, (step + 1) * thread_count):
        weight += load_scalar(plan.statistics, statistics_row, WEIGHT_SUM)
    return weight
