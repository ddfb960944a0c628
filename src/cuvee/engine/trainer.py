"""The Python interface to the training step. The caller chooses the row order and the learning rate schedule."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from cuvee.engine import step
from cuvee.engine.data import ArrayDataset
from cuvee.engine.network import Architecture, Network
from cuvee.engine.ops import optimizer
from cuvee.engine.predictor import MAX_MULTIPLY_ADDS_PER_CALL
from cuvee.engine.simd.barrier import BARRIER_SIZE, IS_ABORTED
from cuvee.engine.simd.chunks import STATISTICS
from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.views import aligned_zeros, set_record_fields
from cuvee.engine.workspace import Loss, Workspace
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray

Schedule: TypeAlias = float | Float64Array
"""A constant, or an array with one value per step."""

_MIN_MULTIPLY_ADDS_PER_THREAD = 1 << 20  # per batch; below this, the barrier costs more than a thread saves
_MIN_ROWS_PER_THREAD = 24  # per batch; below this, moving the weights between cores costs more than a thread saves
_UPDATE_COST = 64  # of updating one parameter, in forward multiply-adds

# A chunk's activations should fit in the cache. But every chunk reads and writes the whole gradient, so large networks
# use larger chunks.
_MAX_CHUNK_ROW_COUNT = 128
_MAX_LARGE_NETWORK_CHUNK_ROW_COUNT = 256
_LARGE_NETWORK_BUFFER_SIZE = 1 << 15


class ParameterGroup(NamedTuple):
    """One parameter array's factors on the scheduled learning rate and weight decay, and its L2 coefficient."""

    learning_rate_factor: float = 1.0
    weight_decay_factor: float = 0.0
    l2: float = 0.0


@dataclass(frozen=True)
class SolverConfig:
    """A solver. `name` is one of `optimizer.SOLVER_NAMES`, and "none" only computes the gradient.

    `beta_1` is also the momentum of "sgd" and "nesterov".
    """

    name: str = "adam"
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8


class OptimizerState:
    """The moments and the moving average of the parameters, each with the layout of the network."""

    def __init__(self, network: Network) -> None:
        self.step_count = 0
        self.first_moment = Network(network.architecture)
        self.second_moment = Network(network.architecture)
        self.average = network.copy()


class Trainer:
    """Trains a network in place.

    Parameters
    ----------
    groups : the settings of each parameter array, by name. Arrays that are not in `groups` are frozen.
    thread_count : an upper limit. Batches that are too small to benefit use fewer threads.
    state : the state of an earlier trainer to continue from.
    bounds : (2, buffer_size), the lower and upper bounds of the parameters in the layout of `network.buffer`.
    """

    def __init__(
        self,
        network: Network,
        loss: Loss,
        solver: SolverConfig,
        groups: Mapping[str, ParameterGroup],
        *,
        batch_size: int,
        dropout: float = 0.0,
        precision: str = "float32",
        thread_count: int = 1,
        state: OptimizerState | None = None,
        bounds: Float32Array | None = None,
    ) -> None:
        architecture = network.architecture
        self.network = network
        self.solver = solver
        self.batch_size = batch_size
        self.state = state or OptimizerState(network)
        self.thread_count = _limit_thread_count(thread_count, architecture, batch_size)
        is_sgd_without_momentum = solver.name == "sgd" and not solver.beta_1
        self._supports_fused_sgd = batch_size == 1 and is_sgd_without_momentum and architecture.is_standard_mlp

        # The records hold only addresses, so these attributes keep their arrays alive.
        self._data: ArrayDataset | None = None
        self._row_indices: IndexArray | None = None
        self._bounds = bounds
        self._gradients = aligned_zeros(self.thread_count, architecture.buffer_size)
        frozen_group = ParameterGroup(learning_rate_factor=0.0)
        self._group_settings = np.array([groups.get(name, frozen_group) for name in architecture.slots], np.float32)
        self._thread_boundaries = _split_slots(architecture, self.thread_count)

        chunk_row_count = _select_chunk_row_count(architecture, _ceil_divide(batch_size, self.thread_count))
        # For one row, packing the weights costs more than multiplying by them.
        chunk_precision = precision if chunk_row_count > 1 else "float32"
        self._workspaces = [
            Workspace(network, loss, chunk_row_count, gradient=gradient, dropout=dropout, precision=chunk_precision)
            for gradient in self._gradients
        ]
        for thread_index, workspace in enumerate(self._workspaces):
            self._bind_optimizer(workspace, thread_index)

    def run_steps(
        self,
        data: ArrayDataset,
        row_indices: IndexArray,
        learning_rate: Schedule,
        *,
        weight_decay: Schedule = 0.0,
        averaging_rate: Schedule | None = None,
        seed: int = 0,
    ) -> Float64Array:
        """Train on the rows of `data` at `row_indices`, in that order, with one step per batch.

        A step multiplies a parameter by 1 - `weight_decay` * its group's `weight_decay_factor`, and moves
        `state.average` toward it by the fraction `averaging_rate`. `seed` determines the dropout masks.

        Return the statistics, of shape (len(STATISTICS), step_count), which the next call may overwrite.
        """
        if data is not self._data or row_indices is not self._row_indices:
            self._bind_data(data, row_indices)
        step_count = self._schedule.shape[1]
        self._schedule[optimizer.LEARNING_RATE] = self._apply_bias_correction(learning_rate, step_count)
        self._schedule[optimizer.WEIGHT_DECAY] = weight_decay
        self._schedule[optimizer.AVERAGING_RATE] = 0.0 if averaging_rate is None else averaging_rate
        self._statistics.fill(0)
        for workspace in self._workspaces:
            workspace.plan.dropout_seed = seed
            workspace.plan.is_fused_sgd = self._supports_fused_sgd and averaging_rate is None
        self._run_kernels(data, len(row_indices))
        self.state.step_count += step_count
        if self.thread_count == 1:
            return self._statistics
        sums_over_threads: Float64Array = self._statistics.reshape(-1, step_count, self.thread_count).sum(axis=2)
        return sums_over_threads

    def get_activations(self, layer_index: int) -> Float32Array:
        """Return a hidden layer's output (chunk rows, width) for the first thread's last chunk."""
        return self._workspaces[0].activations[layer_index]

    def enable_whitening(self, layer_index: int, directions: Float32Array, scaled_directions: Float32Array) -> None:
        """Whiten a layer with `directions` (rank, fan_in) and `scaled_directions` (fan_in, rank): see ops/whitening.py.

        The caller must keep both arrays alive, and may modify them between calls to `run_steps`.
        """
        for workspace in self._workspaces:
            workspace.enable_whitening(layer_index, directions, scaled_directions)

    def get_gradient(self) -> Network:
        """Return the gradient of the last batch's summed, weighted loss, without L2. The solver must be "none"."""
        gradient = Network(self.network.architecture)
        self._gradients.sum(axis=0, out=gradient.buffer)
        return gradient

    def _bind_optimizer(self, workspace: Workspace, thread_index: int) -> None:
        """Fill the optimizer record of one thread's workspace."""
        workspace.plan.thread_index = thread_index
        set_record_fields(
            workspace.plan.optimizer,
            solver_index=optimizer.SOLVER_NAMES.index(self.solver.name),
            thread_count=self.thread_count,
            group_count=len(self._group_settings),
            beta_1=self.solver.beta_1,
            beta_2=self.solver.beta_2,
            epsilon=self.solver.epsilon,
            parameters=self.network.buffer,
            gradients=self._gradients,
            first_moment=self.state.first_moment.buffer,
            second_moment=self.state.second_moment.buffer,
            average=self.state.average.buffer,
            group_ranges=self._thread_boundaries[:, thread_index:],
            group_settings=self._group_settings,
        )
        if self._bounds is not None:
            set_record_fields(workspace.plan.optimizer, has_bounds=1, bounds=self._bounds)

    def _bind_data(self, data: ArrayDataset, row_indices: IndexArray) -> None:
        """Point the workspaces at `data`, and allocate the schedule and the statistics.

        This costs as much as a small epoch, so callers should reuse `row_indices` and shuffle it in place.
        """
        step_count = _ceil_divide(len(row_indices), self.batch_size)
        self._schedule = np.empty((optimizer.SCHEDULE_COLUMN_COUNT, step_count), np.float32)
        self._statistics = np.empty((len(STATISTICS), step_count * self.thread_count))
        for workspace in self._workspaces:
            data.bind(workspace.plan, row_indices, self.network.architecture)
            set_record_fields(workspace.plan, statistics=self._statistics.T)
            set_record_fields(workspace.plan.optimizer, schedule=self._schedule.T)
        self._data = data
        self._row_indices = row_indices

    def _apply_bias_correction(self, learning_rate: Schedule, step_count: int) -> Schedule:
        """Return `learning_rate` for the next `step_count` steps, including the bias correction if using Adam."""
        if self.solver.name != "adam":
            return learning_rate
        t = np.arange(self.state.step_count + 1, self.state.step_count + step_count + 1)
        return learning_rate * np.sqrt(1 - self.solver.beta_2**t) / (1 - self.solver.beta_1**t)

    def _run_kernels(self, data: ArrayDataset, position_count: int) -> None:
        """Run the training kernel on every thread, in calls that are short enough for Ctrl-C to interrupt."""
        architecture = self.network.architecture
        row_cost = data.estimate_row_cost(architecture) + _UPDATE_COST * architecture.buffer_size // self.batch_size
        rows_per_call = MAX_MULTIPLY_ADDS_PER_CALL * self.thread_count // row_cost + 1
        barrier = np.zeros(BARRIER_SIZE, np.int64)

        def call_kernel(workspace: Workspace, start: int) -> int:
            stop = min(start + rows_per_call, position_count)
            return step.train_batches(workspace.plans, workspace.layers, barrier, self.batch_size, start, stop)

        main_workspace, *worker_workspaces = self._workspaces
        position = 0
        if not worker_workspaces:
            while position < position_count:
                position = call_kernel(main_workspace, position)
            return
        with ThreadPoolExecutor(len(worker_workspaces)) as executor:
            try:
                while position < position_count:
                    futures = [executor.submit(call_kernel, workspace, position) for workspace in worker_workspaces]
                    position = call_kernel(main_workspace, position)
                    for future in futures:
                        future.result()
            finally:  # after Ctrl-C, the workers must not wait at the barrier for this thread
                barrier[IS_ABORTED] = 1


def _ceil_divide(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def _limit_thread_count(thread_count: int, architecture: Architecture, batch_size: int) -> int:
    """Return how many of `thread_count` threads a batch has enough work for, and at least 1."""
    limit_by_cost = batch_size * architecture.multiply_adds_per_row // _MIN_MULTIPLY_ADDS_PER_THREAD
    limit_by_rows = batch_size // _MIN_ROWS_PER_THREAD
    return max(1, min(thread_count, limit_by_cost, limit_by_rows))


def _split_slots(architecture: Architecture, thread_count: int) -> IndexArray:
    """Split every slot evenly among the threads, in full vectors.

    Return buffer indices of shape (slot_count, thread_count + 1). Thread i updates from column i to column i + 1.
    """
    ranges = np.array([(slot.start, slot.stop) for slot in architecture.slots.values()], np.int64)
    vector_counts = np.diff(ranges) // LANE_COUNT
    offsets: IndexArray = vector_counts * np.arange(thread_count + 1) // thread_count * LANE_COUNT
    return ranges[:, :1] + offsets


def _select_chunk_row_count(architecture: Architecture, rows_per_thread: int) -> int:
    """Return the chunk size that splits `rows_per_thread` evenly into the minimum number of chunks."""
    is_large = architecture.buffer_size > _LARGE_NETWORK_BUFFER_SIZE
    max_row_count = _MAX_LARGE_NETWORK_CHUNK_ROW_COUNT if is_large else _MAX_CHUNK_ROW_COUNT
    chunk_count = _ceil_divide(rows_per_thread, max_row_count)
    return _ceil_divide(rows_per_thread, chunk_count)
