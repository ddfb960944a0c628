"""One trial of an ensemble search: cross-fit a candidate, unless a probe on a quarter of its folds prunes it."""

from dataclasses import replace

import numpy as np

from cuvee.errors import DivergenceError
from cuvee.estimators.tuning.checkpoint import TrialResult
from cuvee.estimators.tuning.study import TrialSpec
from cuvee.model.metadata import Trial
from cuvee.training.cross_fit import CrossFitResult, cross_fit
from cuvee.training.data import EncodedDataset
from cuvee.training.learner import Learner, Settings
from cuvee.training.learners.registry import decode_recipe, encode_recipe
from cuvee.training.runner import Runner
from cuvee.training.validation_loss import compute_uncalibrated_loss, estimate_ensemble_loss
from cuvee.utils.clock import read_clock

_PROBE_DIVISOR = 4
# To allow for noise, a probe's loss may exceed the pruning threshold by this fraction / sqrt(validation rows).
_PRUNING_TOLERANCE = 0.25
# Proposed candidates are numerous, so each has this many times less prior weight than an initial candidate.
_PROPOSAL_PRIOR_DIVISOR = 10


def run_ensemble_trial(
    initial_candidates: list[Learner], spec: TrialSpec, dataset: EncodedDataset, runner: Runner
) -> TrialResult | None:
    """Run the trial `spec`, or return None if too little time remains."""
    start_time = read_clock()
    rng = np.random.default_rng(spec.seed)
    hyperparameters = spec.hyperparameters
    candidate = resolve_candidate(hyperparameters, initial_candidates)
    if not runner.get_remaining_seconds():
        return None
    # The time limit reduces the fold count of initial candidates only.
    fold_count = candidate.choose_fold_count(dataset, runner if candidate in initial_candidates else Runner())
    probe_fold_count = get_probe_fold_count(fold_count)
    try:
        if spec.pruning_threshold < np.inf:
            probe = cross_fit(candidate, rng, dataset, runner, probe_fold_count)
            if runner.get_remaining_seconds() < fold_count / probe_fold_count * probe.elapsed_seconds:
                return None  # the time limit would truncate the full cross-fit
            probe_loss = compute_uncalibrated_loss(dataset, probe)
            tolerance = abs(spec.pruning_threshold) * _PRUNING_TOLERANCE / len(probe.row_indices) ** 0.5
            if probe_loss > spec.pruning_threshold + tolerance:
                return TrialResult(Trial(hyperparameters, "dropped", probe_loss, None, read_clock() - start_time))
        result = cross_fit(candidate, rng, dataset, runner, fold_count, probe_fold_count)
    except DivergenceError:
        return TrialResult(Trial(hyperparameters, "diverged", None, None, read_clock() - start_time))
    first_loss, loss = compute_trial_losses(dataset, result, fold_count)
    return TrialResult(Trial(hyperparameters, "complete", first_loss, loss, read_clock() - start_time), result)


def resolve_candidate(hyperparameters: Settings, initial_candidates: list[Learner]) -> Learner:
    """Return the initial candidate with these `hyperparameters`, or else a new one with a reduced prior weight."""
    for candidate in initial_candidates:
        if encode_recipe(candidate) == hyperparameters:
            return candidate
    proposal = decode_recipe(hyperparameters, initial_candidates)
    return replace(proposal, prior_weight=proposal.prior_weight / _PROPOSAL_PRIOR_DIVISOR)


def get_probe_fold_count(fold_count: int) -> int:
    """Return the number of folds that a probe trains. A complete trial trains a second model on the same folds."""
    return max(fold_count // _PROBE_DIVISOR, 1)


def compute_trial_losses(dataset: EncodedDataset, result: CrossFitResult, fold_count: int) -> tuple[float, float]:
    """Return a complete trial's loss on the probe folds, and the estimated loss of the mean of all its members."""
    first_loss = compute_uncalibrated_loss(dataset, result, get_probe_fold_count(fold_count))
    return first_loss, estimate_ensemble_loss(dataset, result)
