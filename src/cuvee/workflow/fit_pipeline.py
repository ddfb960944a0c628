"""The stages of `cuvee fit`: score on test rows, and then refit on all rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from cuvee.data.io.options import ReadOptions
from cuvee.data.io.reader import ReadResult
from cuvee.errors import CuveeError, MessageCallback
from cuvee.evaluation.diagnostics import UnseenIdentifiers
from cuvee.evaluation.model_evaluation import evaluate_test_data
from cuvee.evaluation.predictions import concatenate_test_sets, predict_test_set
from cuvee.evaluation.report.document import Report
from cuvee.evaluation.test_data import TestData
from cuvee.features.repeated_values import compute_repeat_statistics, find_repeated_identifier, has_entity_name
from cuvee.training.duplicates import find_duplicates
from cuvee.training.folds import encode_groups
from cuvee.training.splitter import TrainTestSplit
from cuvee.training.targets import encode_classification_targets, encode_regression_targets
from cuvee.utils.arrays import IndexArray
from cuvee.utils.option_names import format_option
from cuvee.workflow.evaluate import evaluate_file
from cuvee.workflow.fit_options import FitOptions
from cuvee.workflow.fitters import Fitter
from cuvee.workflow.job import FitJob, build_fit_job
from cuvee.workflow.splits import build_splits
from cuvee.workflow.task import REQUESTED_TASK_REASON

_MIN_SHARED_IDENTIFIER_FRACTION = 0.05  # of the test rows


def fit_and_evaluate(
    read_result: ReadResult,
    read_options: ReadOptions,
    options: FitOptions,
    test: Any,
    on_warning: MessageCallback,
    on_progress: MessageCallback,
    fitter: Fitter,
) -> tuple[Any, Report]:
    """Return the estimator trained on all rows, and a report on test rows: the table `test`, or else a split."""
    if test is not None and options.cv:
        raise CuveeError(f"{format_option('test')} and {format_option('cv')} are two ways to score. Give one.")
    options = replace(options, random_split=options.random_split or (test is not None and not options.time))
    job = build_fit_job(read_result, read_options, options, on_warning)
    splits = None if test is not None else build_splits(job.build_splitter(), job.time_column, options.cv, options.seed)
    job = _resolve_ordinal_task(job, None if splits is None else splits.index_pairs[0].train_indices, fitter)
    explanation = "" if job.task.reason == REQUESTED_TASK_REASON else f", since {job.task.reason}"
    on_progress(f"Task: {job.task.name}{explanation}.")

    if splits is None:
        final_estimator = _fit_final(job, fitter, None, on_warning)
        # The test file may have another layout, but it has the same decimal mark and date order.
        test_options = ReadOptions(decimal=read_options.decimal, date_order=read_options.date_order)
        training_observations = job.get_past_observations(slice(None))
        return final_estimator, evaluate_file(
            final_estimator.to_saved_model(), test, test_options, on_warning, options.by, training_observations
        )

    on_progress(f"Scoring on {splits.description}.")
    fitted_splits = _fit_splits(job, splits.index_pairs, fitter)
    unseen_identifiers = _predict_unseen_identifiers(job, splits.index_pairs[0], options, fitter, on_warning)
    on_progress(f"Refitting on all {len(job.table):,} rows for the saved model.")
    last_estimator, _ = fitted_splits[-1]
    final_estimator = _fit_final(job, fitter, last_estimator, on_warning)
    report = evaluate_test_data(
        [(estimator.to_saved_model(), data) for estimator, data in fitted_splits],
        splits.description,
        job.estimator.n_jobs,
        is_refitted=True,
        find_unseen=lambda test_set: unseen_identifiers,
    )
    return final_estimator, report


def _fit_splits(job: FitJob, splits: list[TrainTestSplit], fitter: Fitter) -> list[tuple[Any, TestData]]:
    """Return, for each of `splits`, an estimator fitted to its training rows, and its test rows."""
    fitted_splits = []
    for split in splits:
        estimator = fitter.fit_split(job.estimator, job.select_training_data(split.train_indices), len(splits))
        estimator.prediction_config_ = replace(estimator.prediction_config_, **job.prediction_config_fields)
        fitted_splits.append((estimator, job.select_test_data(split)))
    return fitted_splits


def _fit_final(job: FitJob, fitter: Fitter, scored_estimator: Any, on_warning: MessageCallback) -> Any:
    """Fit all the rows, and warn of the columns that the model ignores."""
    estimator = fitter.fit_final(job.estimator, job.select_training_data(), scored_estimator)
    estimator.prediction_config_ = replace(estimator.prediction_config_, **job.prediction_config_fields)
    for message in estimator.ensemble_.schema.describe_ignored_columns():
        on_warning(message)
    return estimator


def _predict_unseen_identifiers(
    job: FitJob, split: TrainTestSplit, options: FitOptions, fitter: Fitter, on_warning: MessageCallback
) -> UnseenIdentifiers | None:
    """Predict splits grouped by an identifier that `split` has on both sides and whose rows share a target, if any."""
    name = _find_repeated_identifier(job, options)
    if name is None:
        return None
    groups = encode_groups(job.table.columns[name], len(job.table))
    if np.isin(groups[split.test_indices], groups[split.train_indices]).mean() < _MIN_SHARED_IDENTIFIER_FRACTION:
        return None
    on_warning(
        f"{name!r} repeats, and its rows share a target. Scoring again, on values of it that training has not seen."
    )
    try:
        # A `Tuner` searches again for each split: the earlier searches were validated on these test rows.
        splits = job.build_splitter(extra_groups=groups).split_train_test(options.cv, options.seed)
        test_sets = [
            predict_test_set(estimator.to_saved_model(), data, job.estimator.n_jobs)
            for estimator, data in _fit_splits(job, splits, fitter)
        ]
    except CuveeError:  # merged with the user's groups, there are too few to split
        return UnseenIdentifiers(name, None)
    return UnseenIdentifiers(name, concatenate_test_sets(test_sets)[0])


def _find_repeated_identifier(job: FitJob, options: FitOptions) -> str | None:
    """Return the name of an identifier column whose repeated values have similar targets, if there is one."""
    # A dropped identifier is a candidate too, because a model can recognize its rows by their other columns.
    role_names = (*options.targets, options.group, options.weight)
    candidate_types = {
        name: job.table.schema.column_types[name]
        for name in job.table.columns
        if name not in role_names and (name in job.data.table.schema.columns or has_entity_name(name))
    }
    candidates = job.table.with_schema(replace(job.table.schema, columns=dict(candidate_types)))
    y = job.data.y
    if job.task.is_single_label:
        targets = encode_classification_targets(y, job.data.target_names, False)
    else:
        targets = encode_regression_targets(y.astype(float), job.data.target_names)
    repeat_statistics = compute_repeat_statistics(
        candidates,
        targets.compute_encoding_targets(np.ones(len(y))),
        find_duplicates(job.data.table).get_unique_row_indices(),
    )
    return find_repeated_identifier(candidates, repeat_statistics, job.time_column is not None)


def _resolve_ordinal_task(job: FitJob, row_indices: IndexArray | None, fitter: Fitter) -> FitJob:
    """Make the task ordinal if it may be, and an ordinal head has a lower validation loss on `row_indices`."""
    if not job.task.may_be_ordinal:
        return job
    data = job.select_training_data(row_indices)

    def compute_validation_loss(is_ordinal: bool) -> float:
        estimator = clone(job.estimator).set_params(effort="fast", learners="network", ordinal=is_ordinal)
        return float(min(estimator.fit_labeled_data(data, fitter.executor).history_.validation_loss))

    if compute_validation_loss(is_ordinal=False) <= compute_validation_loss(is_ordinal=True):
        task = replace(job.task, reason=f"{job.task.reason} and using their order validates no better")
        return replace(job, task=task)
    task = replace(job.task, name="ordinal", reason=f"{job.task.reason} and using their order validates better")
    return replace(job, task=task, estimator=clone(job.estimator).set_params(ordinal=True))
