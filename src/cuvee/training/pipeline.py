"""Training an ensemble, in stages: subsample, select features, select candidates, and refit."""

from collections.abc import Callable

import numpy as np

from cuvee.data.schema.base import TermMatrixType
from cuvee.model.ensemble import Ensemble
from cuvee.model.metadata import TrainingHistory, TrainingMetadata
from cuvee.training.candidates import CandidateSet, Selection
from cuvee.training.data import TrainingData
from cuvee.training.feature_selection import select_features
from cuvee.training.refit import refit_ensemble
from cuvee.training.runner import Runner
from cuvee.training.targets import EncodedTargets

# The cost of preprocessing, counted in values. A faster rate would spend the whole time limit on it.
_VALUES_PER_SECOND = 4e6
_ROW_COST = 10
_TERM_COLUMN_COST = 15  # in addition to its characters or stored numbers
_MIN_SUBSAMPLE_ROW_COUNT = 5000


def fit_ensemble(
    training_data: TrainingData,
    build_candidate_set: Callable[[EncodedTargets], CandidateSet],
    seed: int,
    runner: Runner,
) -> tuple[Ensemble, TrainingMetadata]:
    """Train an ensemble of the candidates that `build_candidate_set` returns for the targets."""
    rng = np.random.default_rng(seed)
    training_data = _subsample_for_time_limit(training_data, runner.get_remaining_seconds(), rng)
    candidate_set = build_candidate_set(training_data.targets)

    cross_fit_runner = candidate_set.allocate_cross_fit_budget(runner)
    dataset, candidate_set, first_result = select_features(training_data, candidate_set, rng, cross_fit_runner)
    selection = candidate_set.select_candidates(first_result, rng, dataset, cross_fit_runner)

    refit_runner = runner.split_budget(progress_fraction=1 - cross_fit_runner.progress_fraction)
    ensemble = refit_ensemble(
        training_data, dataset, selection.selected, candidate_set.interval_learner_factory, rng, refit_runner
    )
    history = _select_history(selection)
    return ensemble, TrainingMetadata(history, dataset.fingerprints, selection.trials, dataset.repeated_identifier)


def _subsample_for_time_limit(training_data: TrainingData, seconds: float, rng: np.random.Generator) -> TrainingData:
    """Return a random subset of the rows if preprocessing all of them would take too much of `seconds`."""
    if seconds == np.inf:
        return training_data
    table = training_data.table
    cost_per_row: float = _ROW_COST
    for name, column_type in table.schema.column_types.items():
        if isinstance(column_type, TermMatrixType):
            cost_per_row += column_type.compute_mean_row_size(table.columns[name]) + _TERM_COLUMN_COST
        else:
            cost_per_row += 1
    max_row_count = int(max(seconds * _VALUES_PER_SECOND / cost_per_row, _MIN_SUBSAMPLE_ROW_COUNT))
    if len(table) <= max_row_count:
        return training_data
    return training_data.take(np.sort(rng.choice(len(table), max_row_count, replace=False)))


def _select_history(selection: Selection) -> TrainingHistory:
    """Return the curves of the highest-weighted network, which include a training loss, or else of any candidate."""
    histories = [candidate.result.fold_models.history for candidate in selection.ranked]
    return next((history for history in histories if history.loss), histories[0])
