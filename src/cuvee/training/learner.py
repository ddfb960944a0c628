"""The interface between the training pipeline and each type of ensemble member."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from cuvee.model.members.base import Member
from cuvee.model.metadata import TrainingHistory
from cuvee.training.data import EncodedDataset, ValidationSplit
from cuvee.training.runner import Runner, Task
from cuvee.training.targets import EncodedTargets
from cuvee.utils.arrays import Float32Array

Settings: TypeAlias = dict[str, Any]
"""Hyperparameter values, under the names that users see in `recipes` and `trials_`."""


class SearchRange(NamedTuple):
    """The range that tuning searches for one hyperparameter. If both bounds are integers, so are its values."""

    low: float
    high: float
    is_logarithmic: bool = False


def build_validation_history(validation_losses: Mapping[int, float], best_iteration: int) -> TrainingHistory:
    """Return a history whose only curve is `validation_losses`, which maps iteration counts to losses."""
    return TrainingHistory(
        epochs=[float(iteration) for iteration in validation_losses],
        loss=[],
        accuracy=[],
        validation_loss=list(validation_losses.values()),
        validation_accuracy=[],
        chosen_epoch=float(best_iteration),
    )


@dataclass(frozen=True)
class FoldModels:
    """One trained member for each validation split."""

    members: list[Member]
    scores: list[Float32Array]
    """Each member's scores on the validation rows of its split, of shape (outputs, rows)."""
    history: TrainingHistory = field(default_factory=lambda: build_validation_history({}, best_iteration=0))
    seconds_per_row: float = 0.0
    """The time that one member takes to train on one row once."""


@dataclass(frozen=True, kw_only=True)
class Learner(ABC):
    """The training algorithm of one type of member. An instance, which has hyperparameters, is a candidate.

    Candidates and their tasks are pickled for an executor, so they must not hold the data.
    """

    name: ClassVar[str]
    prior_weight: float = 1.0
    """The candidate's relative weight in the ensemble, before any validation row is seen."""
    is_optional: bool = False
    """Whether the candidate is first probed on a few folds, and dropped if it adds little to the required ones."""

    @property
    def bin_count(self) -> int:
        """The number of bins that the candidate needs for a numeric feature, or 0 if it uses no bins."""
        return 0

    @classmethod
    @abstractmethod
    def build_default_candidates(
        cls, effort: str, overrides: Mapping[str, Any], targets: EncodedTargets
    ) -> Sequence[Self]:
        """Return the candidates of an untuned fit, or none if this learner does not support `targets`.

        `overrides` holds the hyperparameters that the user set on the estimator.
        """

    def is_applicable(self, row_count: int, input_count: int) -> bool:
        """Return whether the candidate is worth trying, alongside other candidates, on a table of this shape."""
        return True

    def estimate_complexity(self, fold_models: FoldModels) -> float:
        """Estimate how much structure `fold_models` found to learn, from 0 to 1. Return 1 if that is unknown."""
        return 1.0

    def adapt_to_complexity(self, complexity: float, row_count: int) -> Self:
        """Return a candidate adapted to `complexity`, the result of the first candidate's `estimate_complexity`."""
        return self

    @abstractmethod
    def get_settings(self) -> Settings:
        """Return the hyperparameters that users see in `recipes` and `trials_`."""

    @abstractmethod
    def replace_settings(self, settings: Mapping[str, Any]) -> Self:
        """Return a copy with the values in `settings`, whose keys are among those of `get_settings`."""

    def get_search_space(self) -> dict[str, SearchRange]:
        """Return the ranges that tuning searches around this candidate, by hyperparameter name."""
        return {}

    def decode_search_point(self, point: Mapping[str, Any]) -> Settings:
        """Return the complete settings for `point`, which has a value for each range of `get_search_space`."""
        return self.get_settings() | dict(point)

    def choose_fold_count(self, dataset: EncodedDataset, runner: Runner) -> int:
        """Return the number of fold models to train in the remaining time of `runner`."""
        return len(dataset.splits)

    @abstractmethod
    def cross_fit(
        self, dataset: EncodedDataset, splits: list[ValidationSplit], rng: np.random.Generator, runner: Runner
    ) -> FoldModels:
        """Train one member for each of `splits`, and score it on that split's validation rows."""

    @abstractmethod
    def build_refit_tasks(
        self,
        dataset: EncodedDataset,
        fold_models: FoldModels,
        size_factor: float,
        rng: np.random.Generator,
        runner: Runner,
    ) -> list[Task]:
        """Return tasks that each train one member on all the rows.

        If the time limit allows, there are about `size_factor` times the candidate's default number.
        """

    def rebin_member(self, member: Member, dataset: EncodedDataset) -> Member:
        """Return a member that computes the same function as `member`, from the bins of `dataset`."""
        return member
