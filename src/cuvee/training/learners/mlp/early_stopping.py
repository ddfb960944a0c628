"""Training MLP fold models in lockstep, with early stopping on their mean out-of-fold loss."""

import math
import threading
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cuvee.engine.predictor import Predictor
from cuvee.engine.simd.chunks import CORRECT_SUM, LOSS_SUM, WEIGHT_SUM
from cuvee.model.members.mlp import MLPMember
from cuvee.model.metadata import TrainingHistory
from cuvee.training.data import EncodedDataset, ValidationSplit
from cuvee.training.learner import FoldModels
from cuvee.training.learners.mlp.hyperparameters import MLPHyperparameters
from cuvee.training.learners.mlp.initializer import NetworkInitializer
from cuvee.training.learners.mlp.training_run import TrainingRun, make_divergence_error
from cuvee.training.runner import Runner
from cuvee.utils.arrays import Float32Array, IndexArray
from cuvee.utils.clock import read_clock

ASSUMED_MULTIPLY_ADDS_PER_SECOND = 4e9
"""The training speed, in forward multiply-adds, that is assumed until it has been measured."""

# Training stops only if the validation loss exceeds the best one by this factor,
_OVERFITTING_LOSS_FACTOR = 1.01
# and the progress through the schedule exceeds this factor times that of the best one, plus this margin.
_STOPPING_PROGRESS_FACTOR = 1.5
_STOPPING_PROGRESS_MARGIN = 0.02
_DIVERGENCE_LOSS_FACTOR = 1e5  # relative to a bound on the initial loss


class _Metrics(NamedTuple):
    """The training metrics of one segment of the schedule, and the validation metrics at its end."""

    loss: float
    accuracy: float
    validation_loss: float
    validation_accuracy: float


class _SegmentResult(NamedTuple):
    """The result of one fold model on one segment."""

    metrics: _Metrics
    validation_scores: Float32Array
    training_seconds: float


class _CurvePoint(NamedTuple):
    """A point of the learning curve, with metrics that are averaged over the folds."""

    progress: float
    """The completed fraction of the schedule."""
    epoch: float
    metrics: _Metrics


class _FoldRun:
    """The training run of one fold model, with its validation rows."""

    def __init__(
        self, dataset: EncodedDataset, split: ValidationSplit, initializer: NetworkInitializer, rng: np.random.Generator
    ) -> None:
        training_indices = split.get_training_indices(len(dataset.data))
        self.training_row_count = len(training_indices)
        self.training_run = TrainingRun(dataset, training_indices, initializer, rng)
        self._split = split
        self._predictor = Predictor(self.training_run.network, dataset.targets.loss)

    def train_and_validate(
        self, start: float, end: float, sample_count: int, cancel_event: threading.Event
    ) -> _SegmentResult:
        """Train on one segment, as `TrainingRun.train_segment` does, and then predict the validation rows."""
        start_time = read_clock()
        statistics = self.training_run.train_segment(start, end, sample_count, cancel_event)
        training_seconds = read_clock() - start_time
        prediction = self._predictor(self._split.data, self._split.validation_indices)
        total_weight = max(statistics[WEIGHT_SUM], 1e-30)
        metrics = _Metrics(
            loss=statistics[LOSS_SUM] / total_weight,
            accuracy=statistics[CORRECT_SUM] / total_weight,
            validation_loss=prediction.loss,
            validation_accuracy=prediction.accuracy,
        )
        return _SegmentResult(metrics, prediction.scores, training_seconds)


class _SegmentPlanner:
    """Sizes each segment of the schedule to fit the time limit, from the measured speed of the previous one.

    A sample is one row in one training step. Times are for all the fold models together.
    """

    def __init__(
        self, hyperparameters: MLPHyperparameters, epoch_size: float, seconds_per_sample: float, runner: Runner
    ) -> None:
        self._hyperparameters = hyperparameters
        self._epoch_size = epoch_size
        self._runner = runner
        self._seconds_per_validation = 0.0
        self.seconds_per_sample = seconds_per_sample

    def compute_sample_count(self, start: float, end: float, completed_segment_count: int) -> int:
        """Return the number of samples, in complete batches, for the segment from `start` to `end`.

        If time is short, the remaining schedule is compressed, so that the learning rate still reaches zero.
        """
        hyperparameters = self._hyperparameters
        remaining_seconds = self._runner.get_remaining_seconds()
        validation_seconds = self._seconds_per_validation * (hyperparameters.validation_count - completed_segment_count)
        training_seconds = max(remaining_seconds - validation_seconds, remaining_seconds / 2)
        affordable_sample_count = training_seconds / self.seconds_per_sample / (1 - start)
        schedule_sample_count = min(hyperparameters.epochs * self._epoch_size, affordable_sample_count)
        batch_size = min(hyperparameters.batch_size, int(self._epoch_size))
        return batch_size * math.ceil((end - start) * max(schedule_sample_count, 1) / batch_size)

    def record_timing(self, sample_count: int, training_seconds: float, total_seconds: float) -> None:
        """Update the speed estimates from one segment.

        Validation is timed separately, since otherwise a short segment would appear slow and shorten the next one.
        """
        self.seconds_per_sample = (training_seconds + 1e-9) / sample_count
        self._seconds_per_validation = max(total_seconds - training_seconds, 0)


def train_fold_models(
    dataset: EncodedDataset,
    splits: list[ValidationSplit],
    initializer: NetworkInitializer,
    rng: np.random.Generator,
    runner: Runner,
) -> FoldModels:
    """Train a network for each split until the mean validation loss has clearly risen, and return them at its minimum.

    They stop together because, on a small table, a single fold's loss is too noisy to stop on.
    """
    hyperparameters = initializer.hyperparameters
    folds = [
        _FoldRun(dataset, split, initializer, fold_rng)
        for split, fold_rng in zip(splits, rng.spawn(len(splits)), strict=True)
    ]
    validation_row_counts = np.array([len(split.validation_indices) for split in splits])
    epoch_size = sum(fold.training_row_count for fold in folds) / len(folds)
    round_count = math.ceil(len(folds) / runner.thread_count)
    cost_per_sample = round_count * dataset.data.estimate_row_cost(initializer.architecture)
    planner = _SegmentPlanner(hyperparameters, epoch_size, cost_per_sample / ASSUMED_MULTIPLY_ADDS_PER_SECOND, runner)

    # On noisy tables the best epoch is an early one, so the segments are shortest at the start.
    boundaries = np.linspace(0, 1, hyperparameters.validation_count + 1) ** 2
    curve: list[_CurvePoint] = []
    epoch = 0.0
    for start, end in pairwise(boundaries.tolist()):
        sample_count = planner.compute_sample_count(start, end, len(curve))
        start_time = read_clock()
        results: list[_SegmentResult] = runner.run_local_jobs(
            partial(fold.train_and_validate, start, end, sample_count, runner.cancel_event) for fold in folds
        )
        training_seconds = round_count * sum(result.training_seconds for result in results) / len(folds)
        planner.record_timing(sample_count, training_seconds, read_clock() - start_time)
        runner.advance_progress(end - start)

        epoch += sample_count / epoch_size
        latest = _CurvePoint(end, epoch, _average_metrics(results, validation_row_counts))
        curve.append(latest)
        best = min(curve, key=lambda point: point.metrics.validation_loss)
        if best is latest:
            best_networks = [fold.training_run.network.copy() for fold in folds]
            best_scores = [result.validation_scores for result in results]
        if _has_overfitted(latest, best) or runner.should_stop():
            break
    runner.advance_progress(1 - curve[-1].progress)

    _check_divergence(curve, dataset, initializer)
    return FoldModels(
        members=[MLPMember(network) for network in best_networks],
        scores=best_scores,
        history=_build_history(curve, best, has_accuracy=dataset.targets.loss.name in ("sigmoid", "softmax")),
        seconds_per_row=planner.seconds_per_sample / round_count,
    )


def _average_metrics(results: list[_SegmentResult], row_counts: IndexArray) -> _Metrics:
    """Return the mean of the folds' metrics, weighted by `row_counts`."""
    metrics_by_fold = np.array([result.metrics for result in results])
    means = (metrics_by_fold.T * row_counts).sum(axis=1) / row_counts.sum()
    return _Metrics(*means.tolist())


def _has_overfitted(latest: _CurvePoint, best: _CurvePoint) -> bool:
    """Return whether the validation loss is clearly above its minimum, long enough after that minimum."""
    has_validation_loss_risen = latest.metrics.validation_loss > best.metrics.validation_loss * _OVERFITTING_LOSS_FACTOR
    # If the training loss has risen too, the cause is the noise of a high learning rate, not overfitting.
    has_training_loss_fallen = latest.metrics.loss < best.metrics.loss
    min_progress = _STOPPING_PROGRESS_FACTOR * best.progress + _STOPPING_PROGRESS_MARGIN
    return has_validation_loss_risen and has_training_loss_fallen and latest.progress > min_progress


def _check_divergence(curve: list[_CurvePoint], dataset: EncodedDataset, initializer: NetworkInitializer) -> None:
    """Raise DivergenceError if the training loss was ever far above what an untrained network could have."""
    mean_squared_target = np.square(dataset.targets.values).mean(dtype=np.float64)
    max_initial_loss = initializer.architecture.output_count * (1 + mean_squared_target)
    if not max(point.metrics.loss for point in curve) < _DIVERGENCE_LOSS_FACTOR * max_initial_loss:
        raise make_divergence_error(initializer.hyperparameters.learning_rate)


def _build_history(curve: list[_CurvePoint], best: _CurvePoint, has_accuracy: bool) -> TrainingHistory:
    return TrainingHistory(
        epochs=[point.epoch for point in curve],
        loss=[point.metrics.loss for point in curve],
        accuracy=[point.metrics.accuracy for point in curve] if has_accuracy else [],
        validation_loss=[point.metrics.validation_loss for point in curve],
        validation_accuracy=[point.metrics.validation_accuracy for point in curve] if has_accuracy else [],
        chosen_epoch=best.epoch,
    )
