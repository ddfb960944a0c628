"""Combining the selected candidates' members, and their out-of-fold predictions."""

import math
from collections.abc import Sequence

import numpy as np

from cuvee.errors import DivergenceError
from cuvee.model.combiner import Combiner
from cuvee.model.ensemble import Ensemble
from cuvee.model.members.base import Member
from cuvee.training.candidates import SelectedCandidate
from cuvee.training.data import EncodedDataset
from cuvee.utils.arrays import Float64Array
from cuvee.utils.option_names import format_option

_REFIT_WEIGHT_FRACTION = 0.6  # of a candidate that has both fold models and refitted members
_FOLD_STRIDE = 3
_REFERENCE_QUANTILE_COUNT = 20
_MAX_REFERENCE_VALUE_COUNT = 2_000_000
_REFERENCE_ROW_OVERHEAD = 100  # counted in values


def assemble_ensemble(
    dataset: EncodedDataset, selected: Sequence[SelectedCandidate], refitted_members: Sequence[Sequence[Member]]
) -> Ensemble:
    """Build the ensemble. A candidate's weight is divided between its fold models and its refitted members."""
    members = []
    weights = []
    inverse_temperatures = []
    for rank, (candidate, refitted) in enumerate(zip(selected, refitted_members, strict=True)):
        fold_members = _select_fold_members(candidate, rank) if dataset.reuses_fold_models else []
        for group, fraction in ((fold_members, 1 - _REFIT_WEIGHT_FRACTION), (refitted, _REFIT_WEIGHT_FRACTION)):
            group_weight = candidate.weight * fraction if fold_members and refitted else candidate.weight
            for member in group:
                members.append(candidate.result.candidate.rebin_member(member, dataset))
                weights.append(group_weight / len(group))
                inverse_temperatures.append(candidate.result.inverse_temperature)
    if not members:
        raise DivergenceError(
            f"Training diverged: the loss grew without bound. Lower {format_option('learning_rate')}."
        )
    combiner = Combiner(dataset.targets.target_spec, np.array(weights) / sum(weights), np.array(inverse_temperatures))
    reference_predictions = _compute_reference_predictions(dataset, selected)
    return Ensemble(dataset.encoder, members, combiner, reference_predictions=reference_predictions)


def _select_fold_members(candidate: SelectedCandidate, rank: int) -> list[Member]:
    """Return the fold models that join the ensemble: all of them at a size factor of 0.5 or more.

    Each candidate starts at a different fold, so that no rows are held out from all the retained models.
    """
    members = candidate.result.fold_models.members
    member_count = min(math.ceil(len(members) * candidate.size_factor * 2), len(members))
    return [members[(_FOLD_STRIDE * rank + offset) % len(members)] for offset in range(member_count)]


def average_out_of_fold_predictions(
    dataset: EncodedDataset, selected: Sequence[SelectedCandidate], max_row_count: int
) -> Float64Array:
    """Return the candidates' weighted mean, of shape (labels or targets, rows), on their first common rows."""
    results = [candidate.result for candidate in selected]
    weights = [candidate.weight for candidate in selected]
    inverse_temperatures = np.array([result.inverse_temperature for result in results])
    combiner = Combiner(dataset.targets.target_spec, np.array(weights) / sum(weights), inverse_temperatures)
    row_count = min(max_row_count, *(len(result.row_indices) for result in results))
    return combiner.combine(result.scores[:, :row_count] for result in results)


def _compute_reference_predictions(dataset: EncodedDataset, selected: Sequence[SelectedCandidate]) -> Float64Array:
    max_row_count = _MAX_REFERENCE_VALUE_COUNT // (_REFERENCE_ROW_OVERHEAD + dataset.targets.output_count)
    predictions = average_out_of_fold_predictions(dataset, selected, max_row_count)
    quantile_levels = (np.arange(_REFERENCE_QUANTILE_COUNT) + 0.5) / _REFERENCE_QUANTILE_COUNT
    return np.quantile(predictions, quantile_levels, axis=1).T


def build_fold_ensemble(
    dataset: EncodedDataset, selected: Sequence[SelectedCandidate], max_fold_count: int
) -> Ensemble:
    """Build a small, uncalibrated ensemble of fold models, which can be probed before the refit has finished."""
    members = []
    weights = []
    for result, weight, _ in selected:
        fold_members = result.fold_models.members[:max_fold_count]
        for member in fold_members:
            members.append(result.candidate.rebin_member(member, dataset))
            weights.append(weight / len(fold_members))
    combiner = Combiner(dataset.targets.target_spec, np.array(weights) / np.sum(weights), np.ones(len(members)))
    return Ensemble(dataset.encoder, members, combiner)
