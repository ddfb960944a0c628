"""Tune an ensemble, by fitting it with a `CandidateSet` that gains one candidate for each complete trial."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from cuvee.estimators.ensemble_options import build_ensemble_config
from cuvee.estimators.tuning.checkpoint import TrialResult
from cuvee.estimators.tuning.ensemble_trial import (
    compute_trial_losses,
    get_probe_fold_count,
    resolve_candidate,
    run_ensemble_trial,
)
from cuvee.estimators.tuning.study import HyperparameterSearch, SearchSpace
from cuvee.model.metadata import Trial
from cuvee.training.candidates import BEST_SIZE, TUNED_SIZE, CandidateSet, Selection, rank_candidates
from cuvee.training.cross_fit import CrossFitResult, cross_fit
from cuvee.training.data import EncodedDataset, TrainingData
from cuvee.training.ensemble_weights import EnsembleWeightOptimizer
from cuvee.training.learner import Learner, Settings
from cuvee.training.learners.registry import EnsembleConfig, encode_recipe
from cuvee.training.runner import Runner
from cuvee.training.targets import EncodedTargets

# The search's fractions of the remaining time and of the progress bar. The refit models get the remainder.
_SEARCH_TIME_FRACTION = 0.7
_SEARCH_PROGRESS_FRACTION = 0.9
# The maximum bin count of a trial, as a multiple of the untuned one.
_MAX_BIN_FACTOR = 4

# Each learner's number of random trials falls from the maximum towards the minimum as the validation set grows,
# because with few rows a diverse set of candidates is better than one that is concentrated near the best trials.
_MIN_STARTUP_TRIAL_COUNT = 5
_MAX_STARTUP_TRIAL_COUNT = 20
_STARTUP_MIDPOINT_ROW_COUNT = 2000

# The significance test of the gain from tuning, which divides the validation rows into consecutive blocks.
_BLOCK_COUNT = 8
_MIN_BLOCK_ROW_COUNT = 10
_MIN_RELATIVE_GAIN = 0.003
_MIN_T_STATISTIC = 1.5

# The budget of `refit_ensemble`: a fraction of the remaining time, on workers that count as half utilized.
_REFIT_TIME_FRACTION = 0.6
_REFIT_WORKER_UTILIZATION = 0.5


def tune_ensemble(estimator: Any, training_data: TrainingData, search: HyperparameterSearch, runner: Runner) -> Any:
    """Return a tuned and fitted clone of `estimator`, whose `recipes` parameter lists the selected trials."""
    build_candidate_set = partial(_build_search_candidate_set, build_ensemble_config(estimator), search)
    tuned = clone(estimator).fit_candidate_set(training_data, build_candidate_set, search.seed, runner)
    return tuned.set_params(recipes=_build_recipes(tuned.trials_))


def refit_ensemble(tuned: Any, training_data: TrainingData, seed: int, runner: Runner) -> Any:
    """Fit a clone of `tuned` that retains its `trials_`. If time is short, omit the candidates of lowest weight."""
    retained_trials = _select_trials_within_budget(_rank_selected_trials(tuned.trials_), runner)
    total_weight = sum(trial.share for trial in retained_trials)
    trials = [
        replace(trial, share=trial.share / total_weight if trial in retained_trials else 0.0) for trial in tuned.trials_
    ]
    estimator = clone(tuned).set_params(recipes=_build_recipes(trials))
    config = build_ensemble_config(estimator)

    def build_candidate_set(targets: EncodedTargets) -> CandidateSet:
        return replace(config.build_candidate_set(targets), previous_trials=trials)

    return estimator.fit_candidate_set(training_data, build_candidate_set, seed, runner)


def _select_trials_within_budget(ranked_trials: list[Trial], runner: Runner) -> list[Trial]:
    """Return the longest prefix of `ranked_trials` that can be trained again in time, or at least the first trial."""
    available_seconds = _REFIT_TIME_FRACTION * runner.get_remaining_seconds()
    available_worker_seconds = available_seconds * runner.get_worker_count() * _REFIT_WORKER_UTILIZATION
    total_seconds = 0.0
    for index, trial in enumerate(ranked_trials):
        total_seconds += trial.seconds
        if trial.seconds > available_seconds or total_seconds > available_worker_seconds:
            return ranked_trials[: max(index, 1)]
    return ranked_trials


def _rank_selected_trials(trials: list[Trial]) -> list[Trial]:
    """Return the trials of nonzero ensemble weight, in descending order of weight."""
    return sorted((trial for trial in trials if trial.share), key=lambda trial: -trial.share)


def _build_recipes(trials: list[Trial]) -> list[dict[str, Any]]:
    """Return the `recipes` parameter that reproduces the selected trials and their weights."""
    return [trial.settings | {"share": trial.share} for trial in _rank_selected_trials(trials)]


def _build_search_candidate_set(
    config: EnsembleConfig, search: HyperparameterSearch, targets: EncodedTargets
) -> CandidateSet:
    """Return a candidate set that runs `search`, starting from the default candidates and any `recipes`."""
    configured_set = config.build_candidate_set(targets)
    return _SearchCandidateSet(
        config.build_default_candidates(targets),
        configured_set.interval_learner_factory,
        size=min(configured_set.size, BEST_SIZE),
        uses_engineered_features=configured_set.uses_engineered_features,
        search=search,
        user_candidates=list(configured_set.candidates) if config.recipes else [],
    )


@dataclass(frozen=True)
class _SearchCandidateSet(CandidateSet):
    """A candidate set whose trials are the untuned `candidates`, then `user_candidates`, then Optuna's proposals."""

    search: HyperparameterSearch = field(kw_only=True)
    user_candidates: list[Learner] = field(kw_only=True)
    """The candidates from the estimator's `recipes` parameter."""

    @property
    def bin_count(self) -> int:
        """The finest binning that any trial may need. Trials derive coarser bins from it."""
        searched_counts = [_MAX_BIN_FACTOR * candidate.bin_count for candidate in self.candidates]
        user_counts = [candidate.bin_count for candidate in self.user_candidates]
        return max(2, *searched_counts, *user_counts)

    def allocate_cross_fit_budget(self, runner: Runner) -> Runner:
        return runner.split_budget(_SEARCH_TIME_FRACTION, _SEARCH_PROGRESS_FRACTION)

    def cross_fit_first(self, rng: np.random.Generator, dataset: EncodedDataset, runner: Runner) -> CrossFitResult:
        """Cross-fit the first candidate as a complete trial, which trains a second model on each probe fold."""
        trial_runner = runner.split_budget(progress_fraction=1 / self.search.trial_count)
        candidate = self.candidates[0]
        fold_count = candidate.choose_fold_count(dataset, trial_runner)
        return cross_fit(candidate, rng, dataset, trial_runner, fold_count, get_probe_fold_count(fold_count))

    def select_candidates(
        self, first_result: CrossFitResult, rng: np.random.Generator, dataset: EncodedDataset, runner: Runner
    ) -> Selection:
        """Run the search, and weight the complete trials. Trials are seeded by the search, so `rng` is unused."""
        initial_candidates = [*self.candidates, *self.user_candidates]
        trial_results = self._run_trials(initial_candidates, first_result, dataset, runner)
        # A result that was loaded from a checkpoint has no candidate.
        complete_results = {
            index: replace(result, candidate=resolve_candidate(trial.settings, initial_candidates))
            for index, (trial, result) in enumerate(trial_results)
            if result is not None
        }
        return self._weight_trials(dataset, [result.trial for result in trial_results], complete_results)

    def _run_trials(
        self, initial_candidates: list[Learner], first_result: CrossFitResult, dataset: EncodedDataset, runner: Runner
    ) -> list[TrialResult]:
        """Run the search, in which `first_result`, the cross-fit of `initial_candidates[0]`, is the first trial."""
        initial_hyperparameters = [encode_recipe(candidate) for candidate in initial_candidates]
        fold_count = len(first_result.fold_models.members)
        first_loss, loss = compute_trial_losses(dataset, first_result, fold_count)
        first_trial = Trial(initial_hyperparameters[0], "complete", first_loss, loss, first_result.elapsed_seconds)
        cache_key = (
            dataset.data,
            dataset.monotonic_constraints,
            dataset.splits,
            dataset.targets.loss,
            dataset.targets.ordinal_freedom,
            initial_candidates,
            fold_count,
        )
        return self.search.run_trials(
            spaces=self._build_search_spaces(validation_row_count=len(first_result.row_indices)),
            initial_hyperparameters=initial_hyperparameters,
            first_result=TrialResult(first_trial, first_result),
            run_trial=partial(run_ensemble_trial, initial_candidates),
            shared_data=dataset,
            cache_key=cache_key,
            runner=runner,
        )

    def _build_search_spaces(self, validation_row_count: int) -> list[SearchSpace]:
        """Return one search space for each learner, around that learner's first untuned candidate."""
        extra_trial_count = (
            (_MAX_STARTUP_TRIAL_COUNT - _MIN_STARTUP_TRIAL_COUNT)
            * _STARTUP_MIDPOINT_ROW_COUNT
            / (validation_row_count + _STARTUP_MIDPOINT_ROW_COUNT)
        )
        startup_trial_count = round(_MIN_STARTUP_TRIAL_COUNT + extra_trial_count)
        # In reverse order, each learner's first candidate overwrites its later ones.
        first_candidate_by_learner = {candidate.name: candidate for candidate in reversed(self.candidates)}
        return [
            SearchSpace(
                ranges=candidate.get_search_space(),
                to_hyperparameters=partial(_decode_search_point, candidate),
                startup_trial_count=startup_trial_count,
                learner_name=encode_recipe(candidate).get("learner"),
                weight=candidate.prior_weight,
            )
            for candidate in first_candidate_by_learner.values()
        ]

    def _weight_trials(
        self, dataset: EncodedDataset, trials: list[Trial], results: dict[int, CrossFitResult]
    ) -> Selection:
        """Weight all complete trials if they significantly beat the untuned candidates, and otherwise only those.

        `results` holds the complete trials by their index in `trials`. The test is skipped if there are
        `user_candidates`.
        """
        untuned_results = {index: result for index, result in results.items() if result.candidate in self.candidates}
        if self.user_candidates or _is_gain_significant(
            dataset, list(results.values()), list(untuned_results.values())
        ):
            eligible_results = results
            size = TUNED_SIZE
        else:
            eligible_results = untuned_results
            size = self.size
        eligible_weights = EnsembleWeightOptimizer(dataset, list(eligible_results.values())).optimize_weights()
        weight_by_index = dict(zip(eligible_results, eligible_weights.tolist(), strict=True))
        weights = [weight_by_index.get(index, 0.0) for index in range(len(trials))]
        ranked = rank_candidates(list(results.values()), [weights[index] for index in results], size)
        return Selection(ranked, [replace(trial, share=weight) for trial, weight in zip(trials, weights, strict=True)])


def _decode_search_point(candidate: Learner, point: dict[str, Any]) -> Settings:
    """Convert `point`, in the search space of `candidate`, to hyperparameters in the format of `recipes`."""
    return encode_recipe(candidate, candidate.decode_search_point(point))


def _is_gain_significant(
    dataset: EncodedDataset, all_results: list[CrossFitResult], untuned_results: list[CrossFitResult]
) -> bool:
    """Test whether an ensemble of `all_results` has a significantly lower loss than one of `untuned_results`.

    Ensemble weights are optimized on the even blocks of validation rows and evaluated on each odd block, and vice
    versa. The blocks' gains, in excess of `_MIN_RELATIVE_GAIN`, are the samples of a one-sided t-test.
    """
    row_count = min(len(result.row_indices) for result in all_results)
    if len(all_results) == len(untuned_results) or row_count < _MIN_BLOCK_ROW_COUNT * _BLOCK_COUNT:
        return False
    block_indices = np.arange(row_count) * _BLOCK_COUNT // row_count
    gains = []
    for parity in (0, 1):
        train_indices = np.flatnonzero(block_indices % 2 == parity)
        untuned_weights = EnsembleWeightOptimizer(dataset, untuned_results, train_indices).optimize_weights()
        tuned_weights = EnsembleWeightOptimizer(dataset, all_results, train_indices).optimize_weights()
        for block_index in range(1 - parity, _BLOCK_COUNT, 2):
            test_indices = np.flatnonzero(block_indices == block_index)
            untuned_loss = EnsembleWeightOptimizer(dataset, untuned_results, test_indices).compute_loss(untuned_weights)
            tuned_loss = EnsembleWeightOptimizer(dataset, all_results, test_indices).compute_loss(tuned_weights)
            gains.append(untuned_loss * (1 - _MIN_RELATIVE_GAIN) - tuned_loss)
    return bool(np.mean(gains) > _MIN_T_STATISTIC * np.std(gains, ddof=1) / _BLOCK_COUNT**0.5)
