"""The epochs of a single MLP, with scikit-learn's rules for the learning rate and for stopping."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from cuvee.engine.data import ArrayDataset
from cuvee.engine.network import Network
from cuvee.engine.predictor import Predictor
from cuvee.engine.simd.chunks import CORRECT_SUM, L2_PENALTY, LOSS_SUM, WEIGHT_SUM
from cuvee.engine.simd.shuffle import shuffle
from cuvee.engine.trainer import OptimizerState, ParameterGroup, Schedule, SolverConfig, Trainer
from cuvee.engine.workspace import Loss
from cuvee.errors import DivergenceError
from cuvee.model.mlp import MLPModel
from cuvee.utils.arrays import Float64Array

_DIVERGENCE_LOSS_FACTOR = 1e3  # a fit that ends with this many times its initial loss has diverged
_ADAPTIVE_RATE_DIVISOR = 5
_MIN_ADAPTIVE_RATE = 1e-6
_MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class MLPTrainingConfig:
    """The parameters of one call of `fit` or `partial_fit`."""

    loss: Loss
    solver: SolverConfig
    max_epoch_count: int
    batch_size: int
    """0 selects the default."""
    learning_rate: float
    learning_rate_schedule: str
    power_t: float
    """The exponent of the "invscaling" schedule."""
    l2_penalty: float
    weight_decay: float
    dropout: float
    precision: str
    shuffle: bool
    tolerance: float
    max_epochs_without_improvement: float
    early_stopping: bool
    thread_count: int
    max_evaluation_count: int
    """The limit on loss evaluations, if `solver.name` is "lbfgs"."""
    validation_fraction: float
    is_partial_fit: bool
    show_progress: bool


@dataclass
class MLPTrainingState:
    """The state that a later `partial_fit` or warm start continues from."""

    rng: np.random.RandomState
    optimizer_state: OptimizerState | None = None
    seen_row_count: int = 0
    learning_rate_factor: float = 1.0
    """The product of the "adaptive" schedule's reductions of the learning rate."""
    best_loss: float = math.inf
    best_score: float = -math.inf
    best_network: Network | None = field(default=None, repr=False)
    no_improvement_count: int = 0
    split_rng: np.random.RandomState | None = field(default=None, repr=False)
    """The generator's state before the validation split, from which a warm start repeats that split."""


class EpochMetrics(NamedTuple):
    """The metrics of one epoch. Training losses include the L2 penalty. Accuracies apply only to classifiers."""

    loss: float
    accuracy: float
    batch_losses: Float64Array = np.empty(0)
    batch_accuracies: Float64Array = np.empty(0)
    validation_loss: float | None = None
    validation_score: float = math.nan
    """R² or accuracy, so higher is better."""


Validator: TypeAlias = Callable[[EpochMetrics], EpochMetrics]
"""A function that adds the current network's validation loss and score to an epoch's metrics."""


def compute_loss_scale(model: MLPModel, config: MLPTrainingConfig) -> float:
    """Return the factor that converts the engine's loss to the one that scikit-learn reports.

    Its stochastic solvers report the mean squared error over the outputs, although they minimize the sum.
    """
    if config.loss.name == "squared_error" and config.solver.name != "lbfgs":
        return 1 / model.target_spec.output_count
    return 1.0


class EpochLoop:
    """Trains `model` in place, and updates `state`. Iterate over `run_epochs`, and then call `finalize_weights`."""

    def __init__(self, model: MLPModel, data: ArrayDataset, config: MLPTrainingConfig, state: MLPTrainingState) -> None:
        self._data = data
        self._config = config
        self._state = state
        self._network = model.get_network(data)
        self._initial_network = self._network.copy()
        self._initial_best_score = state.best_score
        self._loss_scale = compute_loss_scale(model, config)
        self._first_batch_loss = 0.0
        self._last_epoch_loss = 0.0
        remaining_row_counts = np.arange(len(data), 0.0, -config.batch_size)
        self._batch_sizes = np.minimum(remaining_row_counts, config.batch_size)
        self.has_converged = False
        self.has_overflowed = False

        weight_group = ParameterGroup(weight_decay_factor=config.weight_decay, l2=config.l2_penalty)
        groups = dict.fromkeys(model.weight_names, weight_group) | dict.fromkeys(model.bias_names, ParameterGroup())
        self._trainer = Trainer(
            self._network,
            config.loss,
            config.solver,
            groups,
            batch_size=config.batch_size,
            dropout=config.dropout,
            precision=config.precision,
            thread_count=config.thread_count,
            state=state.optimizer_state,
        )
        state.optimizer_state = self._trainer.state

    def run_epochs(self, add_validation_metrics: Validator) -> Iterator[EpochMetrics]:
        """Train and yield each epoch's metrics, until convergence, an overflow, or `max_epoch_count`."""
        config = self._config
        state = self._state
        row_count = len(self._data)
        order = np.arange(row_count, dtype=np.int64)
        for epoch_index in range(config.max_epoch_count):
            seed = int(state.rng.randint(_MAX_SEED))
            if config.shuffle and config.batch_size < row_count:
                shuffle(order, seed)
            learning_rate = self._compute_learning_rate(epoch_index)
            statistics = self._trainer.run_steps(
                self._data, order, learning_rate, weight_decay=learning_rate, seed=seed
            )
            state.seen_row_count += row_count

            metrics = add_validation_metrics(self._compute_training_metrics(statistics))
            if epoch_index == 0:
                self._first_batch_loss = metrics.batch_losses[0]
            self._last_epoch_loss = metrics.loss
            self.has_overflowed = not math.isfinite(metrics.loss)
            self._track_improvement(metrics)
            yield metrics

            if self.has_overflowed:
                return
            if state.no_improvement_count > config.max_epochs_without_improvement:
                if not self._can_reduce_learning_rate():
                    self.has_converged = True
                    return
                state.learning_rate_factor /= _ADAPTIVE_RATE_DIVISOR
                state.no_improvement_count = 0

    def finalize_weights(self) -> None:
        """Restore the best epoch's weights, under early stopping.

        If training diverged and no epoch can be restored, restore the initial weights and raise DivergenceError.
        """
        best_network = self._state.best_network if self._config.early_stopping else None
        # As in scikit-learn, a warm start with no new best epoch keeps its last, so that short fits cross a plateau.
        has_new_best = self._state.best_score > self._initial_best_score
        if best_network is not None and (has_new_best or self.has_overflowed or self._has_loss_exploded()):
            self._network.buffer[:] = best_network.buffer
            if self.has_overflowed:
                return
        if self.has_overflowed or not np.isfinite(self._network.buffer).all() or self._has_loss_exploded():
            self._network.buffer[:] = self._initial_network.buffer
            self._state.optimizer_state = None
            raise DivergenceError(
                "Training diverged: the loss grew without bound."
                f" Lower learning_rate_init from {self._config.learning_rate:g}."
                " Standardized features and targets allow higher rates."
            )

    def _compute_learning_rate(self, epoch_index: int) -> Schedule:
        """Return the learning rate for an epoch or, under the cosine schedule, for each of its steps."""
        config = self._config
        learning_rate = config.learning_rate * self._state.learning_rate_factor
        is_start_of_fit = epoch_index == 0 and not config.is_partial_fit  # even a warm start begins at the full rate
        if config.learning_rate_schedule == "invscaling" and not is_start_of_fit:
            return float(learning_rate / (self._state.seen_row_count + 1) ** config.power_t)
        if config.learning_rate_schedule == "cosine":
            step_count = len(self._batch_sizes)
            fractional_epochs = epoch_index + np.arange(step_count) / step_count
            return np.asarray(learning_rate * (1 + np.cos(np.pi * fractional_epochs / config.max_epoch_count)) / 2)
        return learning_rate

    def _can_reduce_learning_rate(self) -> bool:
        learning_rate = self._config.learning_rate * self._state.learning_rate_factor
        return self._config.learning_rate_schedule == "adaptive" and learning_rate > _MIN_ADAPTIVE_RATE

    def _compute_training_metrics(self, statistics: Float64Array) -> EpochMetrics:
        """Summarize `statistics`, of shape (statistics, batches), ignoring batches of weight 0.

        As in scikit-learn, an epoch's loss is the mean of its batches' losses, weighted by their row counts.
        """
        batch_sizes = self._batch_sizes
        has_weight = statistics[WEIGHT_SUM] > 0
        if not has_weight.all():
            statistics = statistics[:, has_weight]
            batch_sizes = batch_sizes[has_weight]
        batch_weights = statistics[WEIGHT_SUM]
        correct_weights = statistics[CORRECT_SUM]
        batch_losses = (statistics[LOSS_SUM] * self._loss_scale + statistics[L2_PENALTY]) / batch_weights
        return EpochMetrics(
            loss=float((batch_losses * batch_sizes).sum() / batch_sizes.sum()),
            accuracy=float(correct_weights.sum() / batch_weights.sum()),
            batch_losses=batch_losses,
            batch_accuracies=correct_weights / batch_weights,
        )

    def _track_improvement(self, metrics: EpochMetrics) -> None:
        """Update the best score or loss, and the number of epochs since it last improved by `tolerance`."""
        state = self._state
        tolerance = self._config.tolerance
        if self._config.early_stopping:
            has_improved = metrics.validation_score >= state.best_score + tolerance
            if metrics.validation_score > state.best_score:
                state.best_score = metrics.validation_score
                state.best_network = self._network.copy()
        else:
            has_improved = metrics.loss <= state.best_loss - tolerance
            state.best_loss = min(state.best_loss, metrics.loss)
        state.no_improvement_count = 0 if has_improved else state.no_improvement_count + 1

    def _has_loss_exploded(self) -> bool:
        """Return whether the loss is far above its initial value.

        The first batch's loss is a noisy estimate of that value, so an apparent increase is confirmed on all the rows.
        """
        if self._last_epoch_loss < _DIVERGENCE_LOSS_FACTOR * (self._first_batch_loss + 1):
            return False
        initial_loss = Predictor(self._initial_network, self._config.loss)(self._data).loss
        current_loss = Predictor(self._network, self._config.loss)(self._data).loss
        return not current_loss < _DIVERGENCE_LOSS_FACTOR * (initial_loss + 1)
