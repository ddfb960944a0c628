"""The state of one of the ensemble's MLPs during its training, and its learning-rate schedule."""

import math
import threading

import numpy as np

from cuvee.engine.simd.chunks import LOSS_SUM, STATISTICS
from cuvee.engine.simd.host import FASTEST_PRECISION
from cuvee.engine.simd.shuffle import shuffle
from cuvee.engine.trainer import SolverConfig, Trainer
from cuvee.errors import DivergenceError
from cuvee.training.data import EncodedDataset
from cuvee.training.learners.mlp.initializer import NetworkInitializer
from cuvee.training.learners.mlp.preconditioner import Preconditioner
from cuvee.utils.arrays import Float64Array, IndexArray
from cuvee.utils.option_names import format_option

_SOLVER = SolverConfig("adam", beta_1=0.9, beta_2=0.95)
_WARMUP_FRACTION = 0.05  # of the schedule
# The moving average of the weights spans this fraction of the steps so far, up to this fraction of the schedule.
_AVERAGING_FRACTION = 0.2
_MAX_AVERAGING_FRACTION = 0.05
_MULTIPLY_ADDS_PER_CALL = 1 << 30  # between checks for cancellation
_MAX_SEED = 2**62
_SEED_INCREMENT = 0x3C6EF372  # arbitrary, so that each call has different shuffles and dropout masks


class TrainingRun:
    """A new network that trains on the rows `row_indices` of `dataset`. That array is shuffled in place."""

    def __init__(
        self,
        dataset: EncodedDataset,
        row_indices: IndexArray,
        initializer: NetworkInitializer,
        rng: np.random.Generator,
    ) -> None:
        hyperparameters = initializer.hyperparameters
        self._data = dataset.data
        self._peak_learning_rate = hyperparameters.learning_rate
        self._batch_size = min(hyperparameters.batch_size, len(row_indices))
        network = initializer.create_network(rng)
        self._trainer = Trainer(
            network,
            dataset.targets.loss,
            _SOLVER,
            initializer.build_parameter_groups(),
            batch_size=self._batch_size,
            dropout=hyperparameters.dropout,
            precision=FASTEST_PRECISION if hyperparameters.precision == "auto" else hyperparameters.precision,
            bounds=initializer.parameter_bounds,
        )
        self._preconditioner = Preconditioner(self._trainer, initializer.whitened_layer_indices)
        cost_per_step = self._batch_size * self._data.estimate_row_cost(network.architecture)
        self._max_steps_per_call = _MULTIPLY_ADDS_PER_CALL // cost_per_step + 1

        self._epoch_order = row_indices
        self._epoch_offset = len(row_indices)  # at the end of an epoch, so that the first batch causes a shuffle
        self._seed = int(rng.integers(_MAX_SEED))
        self.network = network.copy()
        """The moving average of the weights, which `train_segment` updates in place."""

    def train_segment(
        self, start: float, end: float, sample_count: float, cancel_event: threading.Event
    ) -> Float64Array:
        """Run the schedule from the fraction `start` to the fraction `end`, and return the sums of `STATISTICS`.

        The segment processes `sample_count` rows, counting repeats, rounded up to complete batches.
        """
        state = self._trainer.state
        preconditioner = self._preconditioner
        statistics = np.zeros(len(STATISTICS))
        step_count = math.ceil(sample_count / self._batch_size)
        completed_step_count = 0
        while completed_step_count < step_count and not cancel_event.is_set():
            if state.step_count == preconditioner.next_update_step:
                preconditioner.update()
            call_step_count = min(
                step_count - completed_step_count,
                self._max_steps_per_call,
                preconditioner.next_update_step - state.step_count,
            )
            step_indices = completed_step_count + np.arange(call_step_count)
            progress = start + (end - start) * (step_indices + 0.5) / step_count
            averaging_fractions = np.minimum(_AVERAGING_FRACTION * progress, _MAX_AVERAGING_FRACTION)
            averaging_step_counts = averaging_fractions * step_count / (end - start)
            statistics += self._run_steps(progress, averaging_rates=1 / (averaging_step_counts + 1))
            if not math.isfinite(statistics[LOSS_SUM]):
                raise make_divergence_error(self._peak_learning_rate)
            completed_step_count += call_step_count
        self.network.buffer[:] = state.average.buffer
        preconditioner.convert_to_weights(self.network)
        return statistics

    def _run_steps(self, progress: Float64Array, averaging_rates: Float64Array) -> Float64Array:
        """Take a step at each fraction of the schedule in `progress`, and return the sums of `STATISTICS`.

        The learning rate warms up, and falls linearly to zero. The weight decay also fades out in the second half.
        """
        learning_rates = self._peak_learning_rate * np.minimum(progress / _WARMUP_FRACTION, 1) * (1 - progress)
        weight_decays = learning_rates * np.minimum(2 - 2 * progress, 1)
        self._seed += _SEED_INCREMENT
        order = self._draw_row_indices(len(progress) * self._batch_size)
        statistics_by_step = self._trainer.run_steps(
            self._data,
            order,
            learning_rates,
            weight_decay=weight_decays,
            averaging_rate=averaging_rates,
            seed=self._seed,
        )
        return np.asarray(statistics_by_step.sum(axis=1))

    def _draw_row_indices(self, count: int) -> IndexArray:
        """Return the next `count` indices of an endless sequence of shuffled epochs."""
        indices = np.empty(count, np.int64)
        offset = 0
        while offset < count:
            if self._epoch_offset == len(self._epoch_order):
                shuffle(self._epoch_order, self._seed + offset)
                self._epoch_offset = 0
            chunk = self._epoch_order[self._epoch_offset :][: count - offset]
            indices[offset : offset + len(chunk)] = chunk
            offset += len(chunk)
            self._epoch_offset += len(chunk)
        return indices


def make_divergence_error(learning_rate: float) -> DivergenceError:
    return DivergenceError(
        "Training diverged: the loss grew without bound."
        f" Lower {format_option('learning_rate')} from {learning_rate:g}."
    )
