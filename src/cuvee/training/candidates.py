"""The candidates of one fit, and the stage that cross-fits them and selects their weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from cuvee.model.metadata import Trial
from cuvee.training.cross_fit import CrossFitResult, cross_fit
from cuvee.training.data import EncodedDataset
from cuvee.training.ensemble_weights import EnsembleWeightOptimizer
from cuvee.training.learner import FoldModels, Learner
from cuvee.training.runner import Runner

_CROSS_FIT_PROGRESS_FRACTION = 0.6
# Fractions of the remaining time. More is reserved for the refit if the fold models cannot be reused.
_TIME_FRACTION = 0.8
_TIME_FRACTION_WITHOUT_REUSE = 0.4
_OPTIONAL_TIME_FRACTION = 0.45
# An optional candidate needs this many times the slowest required one's duration.
_OPTIONAL_TIME_FACTOR = 4
# An optional candidate is first probed on a quarter of its folds, and weighted under a weak prior.
_PROBE_DIVISOR = 4
_MIN_PROBE_ROW_COUNT = 4000
_PROBE_PRIOR_STRENGTH = 0.1


class EnsembleSize(NamedTuple):
    """How many members a candidate contributes, as a multiple of its default number."""

    factor_per_weight: float
    max_factor: float

    def compute_factor(self, weight: float) -> float:
        return min(self.factor_per_weight * weight, self.max_factor)


DEFAULT_SIZE = EnsembleSize(1.5, 1.0)
BEST_SIZE = EnsembleSize(3.0, 1.0)
TUNED_SIZE = EnsembleSize(4.0, 2.0)


class SelectedCandidate(NamedTuple):
    result: CrossFitResult
    weight: float
    size_factor: float
    """The multiple of its default number of members that joins the ensemble."""


class Selection(NamedTuple):
    """The result of cross-fitting."""

    ranked: list[SelectedCandidate]
    """Every candidate that was cross-fitted in full, in descending order of weight, which may be 0."""
    trials: list[Trial]
    """The tuning trials that led to it."""

    @property
    def selected(self) -> list[SelectedCandidate]:
        return [candidate for candidate in self.ranked if candidate.weight]


@dataclass(frozen=True)
class CandidateSet:
    """The immutable configuration of the pipeline. Tuning subclasses it to propose further candidates."""

    candidates: Sequence[Learner]
    """The first applicable one decides which features the table is encoded with."""
    interval_learner_factory: Callable[[int], Learner]
    """Creates the learner of the errors' magnitudes, from the number of out-of-fold rows."""
    fixed_weights: Sequence[float] | None = None
    """Weights to use instead of optimizing them."""
    size: EnsembleSize = DEFAULT_SIZE
    is_fixed: bool = False
    """Whether every candidate is tried exactly as given, whatever the table's shape."""
    uses_engineered_features: bool = True
    previous_trials: Sequence[Trial] = ()
    """The tuning trials that led to these candidates."""

    @property
    def bin_count(self) -> int:
        """The finest binning that any candidate needs."""
        return max(2, *(candidate.bin_count for candidate in self.candidates))

    def filter_candidates(self, dataset: EncodedDataset) -> Self:
        """Return a copy with the candidates that are applicable to the table's shape, or else only the first."""
        if self.is_fixed:
            return self
        row_count = len(dataset.data)
        input_count = dataset.encoder.input_count
        applicable = [candidate for candidate in self.candidates if candidate.is_applicable(row_count, input_count)]
        return replace(self, candidates=applicable or self.candidates[:1])

    def adapt_candidates(self, dataset: EncodedDataset, first_result: CrossFitResult) -> Self:
        """Return a copy whose later candidates are adapted to the complexity that the first one found."""
        if self.is_fixed:
            return self
        complexity = first_result.candidate.estimate_complexity(first_result.fold_models)
        first, *later = self.candidates
        adapted = [candidate.adapt_to_complexity(complexity, len(dataset.data)) for candidate in later]
        return replace(self, candidates=[first, *adapted])

    def allocate_cross_fit_budget(self, runner: Runner) -> Runner:
        """Return the part of the time limit and of the progress bar that precedes the refit."""
        return runner.split_budget(progress_fraction=_CROSS_FIT_PROGRESS_FRACTION)

    def cross_fit_first(self, rng: np.random.Generator, dataset: EncodedDataset, runner: Runner) -> CrossFitResult:
        """Cross-fit the first candidate."""
        runner = runner.split_budget(progress_fraction=1 / len(self.candidates))
        return cross_fit(self.candidates[0], rng, dataset, runner)

    def select_candidates(
        self, first_result: CrossFitResult, rng: np.random.Generator, dataset: EncodedDataset, runner: Runner
    ) -> Selection:
        """Cross-fit the later candidates, the optional ones last, and weight all that were completed."""
        rngs = rng.spawn(len(self.candidates))
        progress_per_candidate = 1 / len(self.candidates)
        results = {0: first_result}
        for is_optional in (False, True):
            indices = [
                index for index in range(1, len(self.candidates)) if self.candidates[index].is_optional == is_optional
            ]
            if is_optional:
                # The tasks carry only scores, since members can be large.
                required = [replace(result, fold_models=FoldModels([], [])) for result in results.values()]
                tasks = [
                    partial(_cross_fit_optional, self.candidates[index], rngs[index], required) for index in indices
                ]
            else:
                tasks = [partial(_cross_fit_required, self.candidates[index], rngs[index]) for index in indices]
            task_runner = runner.split_budget(progress_fraction=len(tasks) * progress_per_candidate)
            task_results = zip(indices, task_runner.run_tasks(tasks, dataset), strict=True)
            results |= {index: result for index, result in task_results if result is not None}

        completed_indices = sorted(results)
        completed = [results[index] for index in completed_indices]
        if self.fixed_weights:
            weights = [self.fixed_weights[index] for index in completed_indices]
        else:
            weights = EnsembleWeightOptimizer(dataset, completed).optimize_weights().tolist()
        return Selection(rank_candidates(completed, weights, self.size), list(self.previous_trials))


def rank_candidates(
    results: Sequence[CrossFitResult], weights: Sequence[float], size: EnsembleSize
) -> list[SelectedCandidate]:
    """Pair each result with its weight and size, in descending order of weight."""
    candidates = [
        SelectedCandidate(result, weight, size.compute_factor(weight))
        for result, weight in zip(results, weights, strict=True)
    ]
    return sorted(candidates, key=lambda candidate: -candidate.weight)


def _cross_fit_required(
    candidate: Learner, rng: np.random.Generator, dataset: EncodedDataset, runner: Runner
) -> CrossFitResult | None:
    """Cross-fit `candidate`, or return None if the time limit has passed."""
    if not runner.get_remaining_seconds():
        return None
    time_fraction = _TIME_FRACTION if dataset.reuses_fold_models else _TIME_FRACTION_WITHOUT_REUSE
    return cross_fit(candidate, rng, dataset, runner.split_budget(time_fraction))


def _cross_fit_optional(
    candidate: Learner,
    rng: np.random.Generator,
    required_results: list[CrossFitResult],
    dataset: EncodedDataset,
    runner: Runner,
) -> CrossFitResult | None:
    """Cross-fit `candidate`, or return None if time is short or a quarter of its folds gets ensemble weight 0."""
    slowest_seconds = max(result.elapsed_seconds for result in required_results)
    if runner.get_remaining_seconds() < _OPTIONAL_TIME_FACTOR * slowest_seconds:
        return None
    probe_fold_count = candidate.choose_fold_count(dataset, runner) // _PROBE_DIVISOR
    runner = runner.split_budget(_OPTIONAL_TIME_FRACTION)
    if probe_fold_count and len(dataset.data) >= _MIN_PROBE_ROW_COUNT:
        probe = cross_fit(candidate, rng, dataset, runner.split_budget(progress_fraction=0), probe_fold_count)
        weights = EnsembleWeightOptimizer(dataset, [*required_results, probe]).optimize_weights(_PROBE_PRIOR_STRENGTH)
        if not weights[-1]:
            runner.advance_progress(1)
            return None
    return cross_fit(candidate, rng, dataset, runner)
