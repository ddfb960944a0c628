"""The search loop: Optuna proposes hyperparameters, workers run the trials, and their results are reported back."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from cuvee.estimators.tuning.checkpoint import Checkpoint, TrialResult
from cuvee.training.learner import SearchRange, Settings
from cuvee.training.runner import Runner, TaskQueue

# Trial i is proposed while max(_MIN_CONCURRENCY, i // _CONCURRENCY_DIVISOR) trials, itself included, are unreported.
_MIN_CONCURRENCY = 10
_CONCURRENCY_DIVISOR = 4
# The pruning threshold is this quantile of the first losses of the learner's earlier trials.
_PRUNING_QUANTILE = 0.4
_SAMPLER_SEED_LIMIT = 2**32  # exclusive


@dataclass(frozen=True)
class SearchSpace:
    """The hyperparameter space of one learner."""

    ranges: Mapping[str, SearchRange]
    to_hyperparameters: Callable[[dict[str, Any]], Settings]
    """Converts a point in `ranges` to a trial's hyperparameters."""
    startup_trial_count: int = 10
    """The number of trials that are sampled at random before Optuna uses the results."""
    learner_name: str | None = None
    """The value of the key "learner" in the hyperparameters of its trials. It is None for networks."""
    weight: float = 1.0
    """Trials are allocated to the search spaces in proportion to their weights."""


@dataclass(frozen=True)
class TrialSpec:
    """A trial to run."""

    hyperparameters: Settings
    pruning_threshold: float
    """The trial is pruned if its first loss, which is that of its first fold models, exceeds this value."""
    seed: tuple[int, int]
    """The seed of the search and the index of the trial."""


@dataclass(frozen=True)
class HyperparameterSearch:
    """A deterministic, resumable search."""

    trial_count: int
    seed: int
    checkpoint_directory: str | os.PathLike[str] | None

    def run_trials(
        self,
        *,
        spaces: list[SearchSpace],
        initial_hyperparameters: list[Settings],
        first_result: TrialResult,
        run_trial: Callable[[TrialSpec, Any, Runner], TrialResult | None],
        shared_data: Any,
        cache_key: Any,
        runner: Runner,
    ) -> list[TrialResult]:
        """Run trials until `trial_count` or the time limit is reached, and return their results in trial order.

        Parameters
        ----------
        spaces : list of SearchSpace
            The spaces from which trials are proposed.
        initial_hyperparameters : list of dict
            The first trials. They are never pruned, and all run even if there are more than `trial_count`.
        first_result : TrialResult
            The result of `initial_hyperparameters[0]`, which the caller has already run.
        run_trial : callable
            Runs a trial, given its `TrialSpec`, `shared_data` and a runner. It returns None if time runs out.
        shared_data : object
            The data of all trials, which is sent to each worker once.
        cache_key : object
            Everything that the results depend on except the seed. It identifies the checkpoint.
        runner : Runner
            The workers and the time limit.
        """
        checkpoint = Checkpoint(self.checkpoint_directory, (cache_key, self.seed))
        queue = TaskQueue(runner, shared_data)
        results: dict[int, TrialResult | None] = {0: first_result}
        max_trial_count = max(self.trial_count, len(initial_hyperparameters))
        next_index = 1
        with _suppress_optuna_logging():
            proposer = _TrialProposer(spaces, initial_hyperparameters, self.seed)
            while True:
                while next_index < max_trial_count and runner.get_remaining_seconds():
                    if (spec := proposer.propose_trial(next_index, results)) is None:
                        break
                    saved_result = checkpoint.load_trial(next_index)
                    if saved_result is not None and saved_result.trial.settings == spec.hyperparameters:
                        results[next_index] = saved_result
                        runner.advance_progress(1 / self.trial_count)
                    else:
                        queue.submit(next_index, partial(run_trial, spec))
                    next_index += 1
                if not len(queue):
                    return [result for _, result in sorted(results.items()) if result is not None]
                finished_index, result = queue.wait_for_result()
                results[finished_index] = result
                if result is not None:
                    checkpoint.save_trial(finished_index, result)
                runner.advance_progress(1 / self.trial_count)


class _TrialProposer:
    """The source of a search's trials: first the initial hyperparameters, then proposals from each learner's study.

    Each proposal depends on a fixed number of the earliest trials, never on which trials happen to have finished. The
    result of a search therefore depends neither on the number of workers nor on interruptions.
    """

    def __init__(self, spaces: list[SearchSpace], initial_hyperparameters: list[Settings], seed: int) -> None:
        self._studies = [_LearnerStudy(space) for space in spaces]
        self._initial_hyperparameters = initial_hyperparameters
        self._seed = seed
        self._reported_count = 0

    def propose_trial(self, trial_index: int, results: Mapping[int, TrialResult | None]) -> TrialSpec | None:
        """Return the trial at `trial_index`, or None if `results` still lacks a trial that it depends on."""
        concurrency = max(_MIN_CONCURRENCY, trial_index // _CONCURRENCY_DIVISOR)
        required_count = max(trial_index + 1 - concurrency, 1)
        while self._reported_count < required_count:
            if self._reported_count not in results:
                return None
            for study in self._studies:
                study.report_result(self._reported_count, results[self._reported_count])
            self._reported_count += 1
        if trial_index < len(self._initial_hyperparameters):
            hyperparameters = self._initial_hyperparameters[trial_index]
            return TrialSpec(hyperparameters, pruning_threshold=np.inf, seed=(self._seed, trial_index))
        return min(self._studies, key=_LearnerStudy.compute_load).propose_trial(self._seed, trial_index)


class _LearnerStudy:
    """An Optuna study of one learner's search space."""

    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self._study = optuna.create_study()
        self._distributions = {name: _to_distribution(search_range) for name, search_range in space.ranges.items()}
        self._pending_proposals: dict[int, optuna.Trial] = {}
        self._first_losses: list[float] = []
        self._proposal_count = 0

    def compute_load(self) -> float:
        """Return the number of proposals per unit of weight. The study with the minimum proposes the next trial."""
        return (self._proposal_count + 0.5) / self._space.weight

    def propose_trial(self, seed: int, trial_index: int) -> TrialSpec:
        """Sample hyperparameters with a TPE sampler that is seeded by `seed` and `trial_index`."""
        self._study.sampler = optuna.samplers.TPESampler(
            seed=(seed + trial_index) % _SAMPLER_SEED_LIMIT, n_startup_trials=self._space.startup_trial_count
        )
        proposal = self._study.ask(dict(self._distributions))
        self._pending_proposals[trial_index] = proposal
        self._proposal_count += 1
        pruning_threshold = np.inf
        if self._first_losses:
            pruning_threshold = float(np.quantile(self._first_losses, _PRUNING_QUANTILE))
        return TrialSpec(self._space.to_hyperparameters(proposal.params), pruning_threshold, (seed, trial_index))

    def report_result(self, trial_index: int, result: TrialResult | None) -> None:
        """Report `result` to Optuna, unless it is None or belongs to a different learner."""
        if result is None or result.trial.settings.get("learner") != self._space.learner_name:
            return
        trial = result.trial
        if trial.first_loss is not None:
            self._first_losses.append(trial.first_loss)
        proposal = self._pending_proposals.pop(trial_index, None)
        if proposal is None:
            # An initial trial also informs the sampler, if its hyperparameters are a point in the search space.
            with suppress(KeyError, ValueError):
                point = {name: trial.settings[name] for name in self._distributions}
                self._study.add_trial(
                    optuna.trial.create_trial(params=point, distributions=dict(self._distributions), value=trial.loss)
                )
        elif trial.loss is not None:
            self._study.tell(proposal, trial.loss)
        else:
            # Optuna ranks pruned trials below complete ones, and among themselves by their last reported value.
            proposal.report(np.inf if trial.first_loss is None else trial.first_loss, step=0)
            self._study.tell(proposal, state=TrialState.PRUNED)


def _to_distribution(search_range: SearchRange) -> BaseDistribution:
    """Convert `search_range` to an Optuna distribution, which is over integers if both limits are integers."""
    low, high, is_logarithmic = search_range
    if isinstance(low, int) and isinstance(high, int):
        return IntDistribution(low, high, log=is_logarithmic)
    return FloatDistribution(low, high, log=is_logarithmic)


@contextmanager
def _suppress_optuna_logging() -> Iterator[None]:
    """Hide Optuna's log messages below the warning level until the block ends."""
    previous_verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(previous_verbosity)
