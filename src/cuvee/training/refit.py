"""The last pipeline stage: refit the selected candidates on all rows, and fit the trend, intervals and baselines."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from cuvee.errors import DivergenceError
from cuvee.model.ensemble import Ensemble
from cuvee.model.members.base import Member
from cuvee.training.assembly import assemble_ensemble
from cuvee.training.baselines import fit_baselines
from cuvee.training.candidates import SelectedCandidate
from cuvee.training.data import EncodedDataset, TrainingData
from cuvee.training.extrapolation import fit_extrapolation_trend
from cuvee.training.intervals import fit_intervals
from cuvee.training.learner import Learner
from cuvee.training.runner import Runner, Task

_REFIT_TIME_FRACTION = 0.9


def refit_ensemble(
    training_data: TrainingData,
    dataset: EncodedDataset,
    selected: list[SelectedCandidate],
    interval_learner_factory: Callable[[int], Learner],
    rng: np.random.Generator,
    runner: Runner,
) -> Ensemble:
    """Build the ensemble of `selected`. The jobs that need only the fold models run beside the refit tasks."""
    trend_rng, interval_rng = rng.spawn(2)
    candidate_runner = runner.split_budget(_REFIT_TIME_FRACTION / len(selected))
    tasks_by_candidate = [
        result.candidate.build_refit_tasks(dataset, result.fold_models, size_factor, rng, candidate_runner)
        for result, _, size_factor in selected
    ]
    # The slowest candidates go first, so that the workers finish together.
    order = sorted(range(len(selected)), key=lambda index: -selected[index].result.elapsed_seconds)
    tasks = [partial(_run_refit_task, task) for index in order for task in tasks_by_candidate[index]]

    final_dataset = dataset.coarsen_bins(max(result.candidate.bin_count for result, _, _ in selected) or 2)
    baseline_data = replace(final_dataset.data, weights=training_data.compute_baseline_weights())
    one_hot_count = int(final_dataset.encoder.category_offsets[-1])
    local_jobs: list[Callable[[], object]] = [
        partial(fit_extrapolation_trend, final_dataset, selected[0], trend_rng),
        partial(fit_intervals, final_dataset, training_data.table, selected, interval_learner_factory, interval_rng),
        partial(fit_baselines, baseline_data, one_hot_count, final_dataset.targets),
    ]
    trend, interval_model, baselines, *task_results = runner.run_tasks(tasks, dataset, local_jobs)

    remaining_results = iter(task_results)
    refitted_members: list[list[Member]] = [[] for _ in selected]
    for index in order:
        members = islice(remaining_results, len(tasks_by_candidate[index]))
        refitted_members[index] = [member for member in members if member is not None]
    ensemble = assemble_ensemble(final_dataset, selected, refitted_members)
    return replace(ensemble, trend=trend, interval_model=interval_model, baselines=baselines)


def _run_refit_task(task: Task, dataset: EncodedDataset, runner: Runner) -> Member | None:
    """Return the member that `task` trains, or None if its training diverges."""
    try:
        member: Member = task(dataset, runner)
    except DivergenceError:
        return None
    runner.advance_progress(1)
    return member
