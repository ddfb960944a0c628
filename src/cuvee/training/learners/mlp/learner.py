"""The MLP learner. Its fold models find the best training length, and its refit models then train for that length."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from cuvee.engine.network import Network
from cuvee.engine.ops.embedding import EMBEDDING_STRIDE
from cuvee.features.binning import coarsen_encoder, compute_edge_positions
from cuvee.features.encoder import MAX_BIN_COUNT
from cuvee.model.members.base import Member
from cuvee.model.members.mlp import MLPMember
from cuvee.training.data import EncodedDataset, ValidationSplit
from cuvee.training.learner import FoldModels, Learner, SearchRange, Settings
from cuvee.training.learners.mlp.early_stopping import ASSUMED_MULTIPLY_ADDS_PER_SECOND, train_fold_models
from cuvee.training.learners.mlp.hyperparameters import MLPHyperparameters, build_mlp_presets
from cuvee.training.learners.mlp.initializer import NetworkInitializer, build_architecture
from cuvee.training.learners.mlp.training_run import TrainingRun
from cuvee.training.runner import Runner, Task
from cuvee.training.targets import EncodedTargets
from cuvee.utils.limits import check_model_size

# The learner is skipped for a table that reaches both of these limits.
_MAX_INPUT_COUNT = 1000
_MAX_INPUTS_PER_ROW = 10

_MIN_ADAPTATION_ROW_COUNT = 5000
_MIN_ADAPTED_EPOCH_FRACTION = 0.2
_MIN_SCHEDULE_FRACTION = 0.25  # of the epochs, which a fold model must have time for

# On the best epoch. A decaying learning rate learns less in an epoch than the rate at which the fold models stopped.
_REFIT_EPOCH_FACTOR = 1.7
_MIN_REFIT_STEP_COUNT = 64  # with fewer, the last few batches would determine even the mean prediction

# The interval model processes this many rows, within these bounds on its epochs.
_INTERVAL_SAMPLE_COUNT = 40_000
_MIN_INTERVAL_EPOCHS = 2
_MAX_INTERVAL_EPOCHS = 16

# Tuning searches between these factors on the untuned values, which are seldom far from the best.
_SEARCH_FACTORS = {
    "width": (0.9, 3.5),
    "epochs": (0.8, 4),
    "learning_rate": (0.4, 1.8),
    "decay": (0.2, 4),
    "bins": (0.4, 5),
    "embedding_rate": (0.4, 4),
    "embedding_decay": (0.15, 4),
    "scale_rate": (0.3, 3),
    "scale_decay": (0.15, 4),
}
_WIDTH_MULTIPLE = 16  # fills complete SIMD vectors
_WIDTH_COST_EXPONENT = 1.5
_MAX_TRIAL_COST = 10.0  # relative to the untuned candidate


@dataclass(frozen=True)
class MLPLearner(Learner):
    """A candidate of multilayer perceptrons."""

    name: ClassVar[str] = "network"
    hyperparameters: MLPHyperparameters
    overrides: Mapping[str, Any]
    """The hyperparameters that the user set on the estimator, which take precedence over any other settings."""

    @classmethod
    def build_default_candidates(cls, effort: str, overrides: Mapping[str, Any], targets: EncodedTargets) -> list[Self]:
        presets = build_mlp_presets(effort, targets)
        required_preset, *optional_presets = (preset.replace_settings(overrides) for preset in presets)
        candidates = [cls(required_preset, overrides)]
        if "members" not in overrides:
            candidates += [cls(preset, overrides, prior_weight=0.5, is_optional=True) for preset in optional_presets]
        return candidates

    @classmethod
    def create_interval_learner(cls, row_count: int) -> Self:
        """Return the small candidate that learns the magnitudes of `row_count` out-of-fold errors."""
        hyperparameters = MLPHyperparameters(
            hidden_layer_sizes=(16, 16),
            epochs=float(np.clip(_INTERVAL_SAMPLE_COUNT / row_count, _MIN_INTERVAL_EPOCHS, _MAX_INTERVAL_EPOCHS)),
            validation_count=6,
            batch_size=64,
            learning_rate=0.03,
            bins=MAX_BIN_COUNT,
            embedding_width=1,
            head_scale=0.0,
        )
        return cls(hyperparameters, overrides={})

    @property
    def bin_count(self) -> int:
        return self.hyperparameters.bins

    def is_applicable(self, row_count: int, input_count: int) -> bool:
        """Return False for a very wide table, on which networks are huge and no more accurate than ridge."""
        return input_count < max(_MAX_INPUTS_PER_ROW * row_count, _MAX_INPUT_COUNT)

    def adapt_to_complexity(self, complexity: float, row_count: int) -> Self:
        """Shorten the schedule for a large table in proportion to `complexity`.

        If trees overfit early then so do networks, and a short schedule lets the learning rate decay before they do.
        """
        if row_count < _MIN_ADAPTATION_ROW_COUNT:
            return self
        epoch_fraction = max(complexity, _MIN_ADAPTED_EPOCH_FRACTION)
        return self.replace_settings({"epochs": self.hyperparameters.epochs * epoch_fraction})

    def get_settings(self) -> Settings:
        return self.hyperparameters.get_settings()

    def replace_settings(self, settings: Mapping[str, Any]) -> Self:
        hyperparameters = self.hyperparameters.replace_settings(settings).replace_settings(self.overrides)
        return replace(self, hyperparameters=hyperparameters)

    def get_search_space(self) -> dict[str, SearchRange]:
        search_space = {
            "depth": SearchRange(2, 4),
            "dropout": SearchRange(-0.3, 0.2),  # a negative value is decoded as 0, which is best for most tables
        }
        for name, value in self.get_settings().items():
            if name in _SEARCH_FACTORS:
                min_factor, max_factor = _SEARCH_FACTORS[name]
                search_space[name] = SearchRange(
                    float(value * min_factor), float(value * max_factor), is_logarithmic=True
                )
        return {name: search_range for name, search_range in search_space.items() if name not in self.overrides}

    def decode_search_point(self, point: Mapping[str, Any]) -> Settings:
        """Round `point` to valid settings, and limit its epochs so that a trial costs at most `_MAX_TRIAL_COST`."""
        untuned = self.hyperparameters
        settings = self.get_settings() | {name: _round_setting(value) for name, value in point.items()}
        settings["depth"] = int(settings["depth"])
        settings["dropout"] = max(settings["dropout"], 0.0)
        bin_doubling_count = round(math.log2(settings["bins"] / untuned.bins))
        settings["bins"] = max(round(untuned.bins * 2.0**bin_doubling_count), 2)
        if "width" in point:
            settings["width"] = _WIDTH_MULTIPLE * round(settings["width"] / _WIDTH_MULTIPLE)
        if "epochs" in point:
            width_ratio = settings["width"] / untuned.hidden_layer_sizes[0]
            epoch_cost = width_ratio**_WIDTH_COST_EXPONENT * settings["depth"] / len(untuned.hidden_layer_sizes)
            settings["epochs"] = _round_setting(min(settings["epochs"], untuned.epochs * _MAX_TRIAL_COST / epoch_cost))
        return settings

    def choose_fold_count(self, dataset: EncodedDataset, runner: Runner) -> int:
        """Return fewer folds if time is short, since a few well-trained members beat many undertrained ones.

        Raise CuveeError if the candidate's members would exceed the limit on a model's size.
        """
        hyperparameters = self.hyperparameters
        architecture = build_architecture(dataset, hyperparameters)
        member_count = hyperparameters.fold_model_count + hyperparameters.refit_model_count
        check_model_size(np.dtype(np.float32).itemsize * architecture.buffer_size * member_count)
        schedule_cost = hyperparameters.epochs * len(dataset.data) * dataset.data.estimate_row_cost(architecture)
        seconds_per_model = _MIN_SCHEDULE_FRACTION * schedule_cost / ASSUMED_MULTIPLY_ADDS_PER_SECOND
        affordable_round_count = runner.get_remaining_seconds() / seconds_per_model
        return runner.limit_model_count(hyperparameters.fold_model_count, affordable_round_count)

    def cross_fit(
        self, dataset: EncodedDataset, splits: list[ValidationSplit], rng: np.random.Generator, runner: Runner
    ) -> FoldModels:
        return train_fold_models(dataset, splits, NetworkInitializer(dataset, self.hyperparameters), rng, runner)

    def build_refit_tasks(
        self,
        dataset: EncodedDataset,
        fold_models: FoldModels,
        size_factor: float,
        rng: np.random.Generator,
        runner: Runner,
    ) -> list[Task]:
        hyperparameters = self.hyperparameters
        default_model_count = hyperparameters.refit_model_count
        if not dataset.reuses_fold_models:
            default_model_count += hyperparameters.fold_model_count  # refit models replace the fold models
        model_count = math.ceil(default_model_count * size_factor)
        learning_rate, sample_count = self._plan_refit_schedule(len(dataset.data), fold_models.history.chosen_epoch)

        # A round trains one model on each worker.
        affordable_round_count = runner.get_remaining_seconds() / (sample_count * fold_models.seconds_per_row)
        if affordable_round_count < 1 and not dataset.reuses_fold_models:
            # The candidate would have no members, so one round runs on a shortened schedule.
            sample_count = max(sample_count * affordable_round_count, 1)
            affordable_round_count = 1
        round_count = int(min(affordable_round_count, model_count))
        task_count = min(model_count, round_count * runner.get_worker_count())
        candidate = replace(self, hyperparameters=replace(hyperparameters, learning_rate=learning_rate))
        return [partial(candidate._refit, sample_count, task_rng) for task_rng in rng.spawn(task_count)]

    def rebin_member(self, member: Member, dataset: EncodedDataset) -> Member:
        """Divide the embedding's increment over each coarse bin among the fine bins in it, in proportion to width."""
        assert isinstance(member, MLPMember)
        fine_encoder = dataset.encoder
        coarse_encoder = coarsen_encoder(fine_encoder, self.bin_count)
        if coarse_encoder is fine_encoder:
            return member
        architecture = member.network.architecture
        # Shape (fine edges, features * stride), in units of coarse bins.
        edge_positions = compute_edge_positions(fine_encoder, coarse_encoder).T.repeat(EMBEDDING_STRIDE, axis=1)
        coarse_bin_indices = np.minimum(edge_positions[:-1].astype(np.int64), architecture.bin_count - 1)
        width_fractions = np.diff(edge_positions, axis=0).astype(np.float32)
        parameters = member.network.to_dict()
        parameters["rises"] = np.take_along_axis(parameters["rises"], coarse_bin_indices, axis=0) * width_fractions
        parameters["centres"] = np.take_along_axis(parameters["centres"], coarse_bin_indices, axis=0)
        return MLPMember(Network(replace(architecture, bin_count=int(fine_encoder.bin_counts.max())), parameters))

    def _plan_refit_schedule(self, row_count: int, best_epoch: float) -> tuple[float, float]:
        """Return the learning rate of a refit model and the number of rows that it processes, counting repeats.

        A schedule of too few steps is lengthened, and its learning rate is lowered in proportion.
        """
        hyperparameters = self.hyperparameters
        target_sample_count = row_count * best_epoch * _REFIT_EPOCH_FACTOR
        batch_size = min(hyperparameters.batch_size, row_count)
        min_sample_count = min(_MIN_REFIT_STEP_COUNT * batch_size, hyperparameters.epochs * row_count)
        sample_count = max(target_sample_count, min_sample_count)
        return hyperparameters.learning_rate * target_sample_count / sample_count, sample_count

    def _refit(self, sample_count: float, rng: np.random.Generator, dataset: EncodedDataset, runner: Runner) -> Member:
        """Train a member on all the rows, with the complete schedule compressed into `sample_count` rows.

        Fold models stop partway through their schedule, so the two types of member make different errors.
        """
        dataset = dataset.coarsen_bins(self.bin_count)
        initializer = NetworkInitializer(dataset, self.hyperparameters)
        run = TrainingRun(dataset, np.arange(len(dataset.data)), initializer, rng)
        run.train_segment(start=0.0, end=1.0, sample_count=sample_count, cancel_event=runner.cancel_event)
        return MLPMember(run.network)


def _round_setting(value: float) -> float:
    """Round `value` to three significant digits."""
    return float(f"{value:.3g}")
