"""The GBDT learner. Its fold models grow in lockstep, and are truncated at their lowest mean out-of-fold loss."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from cuvee.model.members.base import Member
from cuvee.training.data import EncodedDataset, ValidationSplit
from cuvee.training.learner import FoldModels, Learner, SearchRange, Settings, build_validation_history
from cuvee.training.learners.gbdt.boosting_run import BoostingRun
from cuvee.training.learners.gbdt.hyperparameters import GBDTHyperparameters, build_gbdt_presets
from cuvee.training.preprocessing import MAX_NESTED_ROW_COUNT
from cuvee.training.runner import Runner, Task
from cuvee.training.targets import EncodedTargets
from cuvee.training.validation_loss import ValidationScorer

_SUPPORTED_LOSSES = ("squared_error", "poisson", "tweedie", "gamma", "sigmoid", "softmax")  # those with a Hessian
_MAX_OUTPUT_COUNT = 32
_MAX_MATRIX_SIZE = 30_000_000  # rows times inputs

# A "path length" is a number of trees times their learning rate.
# Training stops at this factor times the best tree count, plus the trees of this path length.
_STOPPING_FACTOR = 1.25
_STOPPING_PATH_LENGTH = 2
# Between two validations, the trees grow by the larger of this path length and their count over this divisor.
_VALIDATION_PATH_LENGTH = 0.5
_VALIDATION_INTERVAL_DIVISOR = 8
# The complexity is 1 if the best path length reaches this value, or this fraction of the maximum path length.
_FULL_COMPLEXITY_PATH_LENGTH = 50.0
_FULL_COMPLEXITY_FRACTION = 0.9

_ROW_TREES_PER_SECOND = 2e7  # on a slow core
_MIN_TREE_FRACTION = 0.25  # of the trees, which a fold model must have time for
_REFIT_TREE_FACTOR = 1.15  # more rows support more trees


@dataclass(frozen=True)
class GBDTLearner(Learner):
    """A candidate of gradient-boosted oblivious trees."""

    name: ClassVar[str] = "trees"
    hyperparameters: GBDTHyperparameters

    @classmethod
    def build_default_candidates(cls, effort: str, overrides: Mapping[str, Any], targets: EncodedTargets) -> list[Self]:
        if targets.loss.name not in _SUPPORTED_LOSSES or targets.output_count > _MAX_OUTPUT_COUNT:
            return []
        required_preset, *optional_presets = build_gbdt_presets(effort, len(targets.values))
        return [
            cls(required_preset, prior_weight=0.8),
            *(cls(preset, prior_weight=0.4, is_optional=True) for preset in optional_presets),
        ]

    def is_applicable(self, row_count: int, input_count: int) -> bool:
        return row_count <= MAX_NESTED_ROW_COUNT and row_count * input_count <= _MAX_MATRIX_SIZE

    def estimate_complexity(self, fold_models: FoldModels) -> float:
        """Estimate the complexity from how long boosting continued before it overfitted."""
        learning_rate = self.hyperparameters.learning_rate
        best_path_length = learning_rate * fold_models.history.chosen_epoch
        max_path_length = learning_rate * self.hyperparameters.trees
        full_path_length = min(_FULL_COMPLEXITY_FRACTION * max_path_length, _FULL_COMPLEXITY_PATH_LENGTH)
        return min(best_path_length / full_path_length, 1.0)

    def get_settings(self) -> Settings:
        return asdict(self.hyperparameters)

    def replace_settings(self, settings: Mapping[str, Any]) -> Self:
        return replace(self, hyperparameters=replace(self.hyperparameters, **settings))

    def get_search_space(self) -> dict[str, SearchRange]:
        learning_rate = self.hyperparameters.learning_rate
        return {
            "depth": SearchRange(3, 10),
            "learning_rate": SearchRange(
                low=min(learning_rate / 3, 0.04), high=min(learning_rate * 1.2, 1.0), is_logarithmic=True
            ),
            "l2": SearchRange(0.3, 30.0, is_logarithmic=True),
            "smoothing": SearchRange(0.0, 1.0),
            "noise": SearchRange(0.05, 5.0, is_logarithmic=True),
            "column_share": SearchRange(0.15, 1.0),
            "cuts": SearchRange(7, 255, is_logarithmic=True),
            "orders": SearchRange(0, 3),
        }

    def decode_search_point(self, point: Mapping[str, Any]) -> Settings:
        """Round `point` to three significant digits, and scale the number of trees to preserve the path length."""
        rounded_point = {name: type(value)(f"{value:.3g}") for name, value in point.items()}
        path_length = self.hyperparameters.trees * self.hyperparameters.learning_rate
        return self.get_settings() | rounded_point | {"trees": round(path_length / rounded_point["learning_rate"])}

    def choose_fold_count(self, dataset: EncodedDataset, runner: Runner) -> int:
        if not dataset.reuses_fold_models:
            return 1
        max_fold_count = self.hyperparameters.fold_models
        cost_per_model = len(dataset.data) * self.hyperparameters.trees * _MIN_TREE_FRACTION
        affordable_round_count = runner.get_remaining_seconds() * _ROW_TREES_PER_SECOND / cost_per_model
        return runner.limit_model_count(max_fold_count, affordable_round_count)

    def cross_fit(
        self, dataset: EncodedDataset, splits: list[ValidationSplit], rng: np.random.Generator, runner: Runner
    ) -> FoldModels:
        runs: list[BoostingRun] = runner.run_local_jobs(
            partial(self._start_fold_run, dataset, split, fold_rng)
            for split, fold_rng in zip(splits, rng.spawn(len(splits)), strict=True)
        )
        scorer = ValidationScorer.from_splits(dataset, splits)
        loss_by_tree_count: dict[int, float] = {}
        tree_count = 0
        best_tree_count = 0
        best_scores = []
        while tree_count < self._compute_stopping_tree_count(best_tree_count):
            tree_count = self._compute_next_tree_count(tree_count)
            runner.run_local_jobs(partial(run.grow_trees, tree_count, runner) for run in runs)
            loss = scorer.compute_loss_from_scores(np.hstack([run.validation_scores for run in runs]))
            loss_by_tree_count[tree_count] = loss
            if not best_tree_count or loss < loss_by_tree_count[best_tree_count]:
                best_tree_count = tree_count
                best_scores = [run.validation_scores.copy() for run in runs]
            was_interrupted = any(run.tree_count < tree_count for run in runs)
            if was_interrupted:
                break
        runner.advance_progress(1)
        members: list[Member] = [run.build_member(best_tree_count) for run in runs]
        return FoldModels(members, best_scores, build_validation_history(loss_by_tree_count, best_tree_count))

    def build_refit_tasks(
        self,
        dataset: EncodedDataset,
        fold_models: FoldModels,
        size_factor: float,
        rng: np.random.Generator,
        runner: Runner,
    ) -> list[Task]:
        """Return no tasks if the fold models can join the ensemble, since their mean is as accurate as a refit."""
        if dataset.reuses_fold_models:
            return []
        tree_count = round(fold_models.history.chosen_epoch * _REFIT_TREE_FACTOR)
        model_count = 2 if runner.get_remaining_seconds() == np.inf else 1
        return [partial(self._refit, tree_count, task_rng) for task_rng in rng.spawn(model_count)]

    def _start_fold_run(self, dataset: EncodedDataset, split: ValidationSplit, rng: np.random.Generator) -> BoostingRun:
        training_indices = split.get_training_indices(len(dataset.data))
        validation = split.data.take(split.validation_indices)
        return BoostingRun(dataset, training_indices, validation, self.hyperparameters, rng)

    def _compute_stopping_tree_count(self, best_tree_count: int) -> float:
        """Return the tree count at which training stops, unless the loss improves on that at `best_tree_count`."""
        extra_tree_count = _STOPPING_PATH_LENGTH / self.hyperparameters.learning_rate
        return min(best_tree_count * _STOPPING_FACTOR + extra_tree_count, self.hyperparameters.trees)

    def _compute_next_tree_count(self, tree_count: int) -> int:
        """Return the tree count of the validation that follows the one at `tree_count`."""
        min_interval = int(_VALIDATION_PATH_LENGTH / self.hyperparameters.learning_rate)
        interval = max(min_interval, tree_count // _VALIDATION_INTERVAL_DIVISOR, 1)
        return min(tree_count + interval, self.hyperparameters.trees)

    def _refit(self, tree_count: int, rng: np.random.Generator, dataset: EncodedDataset, runner: Runner) -> Member:
        """Train `tree_count` trees on all the rows.

        The deadline is ignored, because the candidate's ensemble weight would be too high for a truncated model.
        """
        run = BoostingRun(dataset, np.arange(len(dataset.data)), None, self.hyperparameters, rng)
        run.grow_trees(tree_count, replace(runner, deadline=np.inf))
        return run.build_member(tree_count)
