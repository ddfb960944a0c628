"""Assembly of a `Report` from test predictions: the contents of metrics.json, the sections and the summary."""

import datetime
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from cuvee.evaluation import diagnostics, inspection
from cuvee.evaluation.baseline_comparison import (
    compare_with_baselines,
    has_significant_rank_correlation,
    has_sufficient_sample_size,
    select_best_candidate,
)
from cuvee.evaluation.bootstrap import BlockBootstrap
from cuvee.evaluation.formatting import format_target_names
from cuvee.evaluation.metric_registry import build_metric_set
from cuvee.evaluation.naive_forecasts import TimeSeriesObservations, compute_naive_forecasts
from cuvee.evaluation.partial_dependence import compute_partial_dependence
from cuvee.evaluation.prediction_columns import build_test_prediction_columns
from cuvee.evaluation.predictions import PredictionRows, TestPredictions, concatenate_test_sets
from cuvee.evaluation.report import classification, overview, regression, sections
from cuvee.evaluation.report.document import Report, Section
from cuvee.evaluation.report.findings import format_alerts, format_findings, format_verdict
from cuvee.evaluation.report.segment_section import build_segment_section, format_segment_warnings
from cuvee.evaluation.report.threshold_section import build_threshold_section
from cuvee.evaluation.report.training_sections import build_training_section, build_tuning_section
from cuvee.evaluation.row_metadata import RowMetadata
from cuvee.evaluation.scoring import Metric, MetricSet
from cuvee.evaluation.segments import score_segments
from cuvee.evaluation.threshold_analysis import analyze_thresholds
from cuvee.model.decision import infer_positive_index
from cuvee.model.prediction import get_ensemble
from cuvee.model.saved_model import SavedModel
from cuvee.utils.arrays import Float64Array
from cuvee.version import __version__

_TOP_COLUMN_COUNT = 3
_MAX_CAUTION_COUNT = 4
_MAX_MISSING_FORECAST_FRACTION = 0.5
_MAX_SUMMARY_CLASS_COUNT = 20  # for a confusion matrix
_TERMINAL_WIDTH = 100


class _NaiveForecast(NamedTuple):
    method: str
    y_pred: Float64Array


def build_report(
    test_sets: list[TestPredictions],
    description: str,
    is_refitted: bool = False,
    unseen_identifiers: diagnostics.UnseenIdentifiers | None = None,
    row_metadata: RowMetadata | None = None,
) -> Report:
    """Return one report on the pooled rows of `test_sets`, such as the folds of a cross-validation.

    `description` states which rows were tested, and `is_refitted` whether the model was then trained on all rows.
    `row_metadata` covers the whole of the user's table. The model that is described is that of the last test set.
    """
    rows, labels = concatenate_test_sets(test_sets)
    test_sets, positive_index = _resolve_positive_class(test_sets, rows, labels)
    saved_model = test_sets[-1].saved_model
    target_spec = saved_model.model.target_spec
    config = saved_model.prediction_config
    metric_set = build_metric_set(saved_model, rows.y_true, positive_index)
    metric = metric_set.primary_metric
    table_metadata = row_metadata or RowMetadata(np.unique(rows.row_numbers))
    test_metadata = table_metadata.select_rows(rows.row_numbers)
    has_times = test_metadata.times is not None

    bootstrap = BlockBootstrap(rows, test_metadata.groups, test_metadata.times)
    naive_forecast = None
    if has_times and not target_spec.is_classification:
        naive_forecast = _select_naive_forecast(test_sets, rows, table_metadata, metric)
    naive_y_pred = None if naive_forecast is None else naive_forecast.y_pred
    comparison = compare_with_baselines(rows, naive_y_pred, metric_set, bootstrap)
    if naive_forecast is not None:
        comparison["naive"]["method"] = naive_forecast.method
        comparison["naive"]["is_from_training"] = test_sets[-1].training_observations is not None
    beats_constant = comparison["constant"]["model_is"] == "better"
    verdict = format_verdict(
        comparison,
        metric,
        row_count=len(rows),
        is_sample_sufficient=has_sufficient_sample_size(rows, bootstrap),
        has_ranking_skill=beats_constant or has_significant_rank_correlation(rows, positive_index, bootstrap),
    )

    if target_spec.is_classification:
        scores, score_section = classification.score_classification(
            rows, labels, target_spec.task_name, positive_index, config.threshold
        )
    else:
        scores, score_section = regression.score_regression(rows, target_spec.names)
    metrics: dict[str, Any] = {
        "task": target_spec.task_name,
        "targets": target_spec.names,
        "tested_on": description,
        "date": datetime.date.today().isoformat(),
        "version": __version__,
        "metric": metric.key,
        "verdict": verdict,
        "test": {metric.key: comparison["model"][metric.key]["value"]} | scores,
        "comparison": comparison,
        "decisions": None if positive_index is None else analyze_thresholds(rows, positive_index, config),
        "segments": score_segments(rows, test_metadata, metric, bootstrap),
        **_inspect_model(test_sets, rows, metric_set, unseen_identifiers, table_metadata),
    }
    metrics |= _describe_results(metrics, saved_model, rows, metric_set, has_times)

    has_stored_baselines = get_ensemble(saved_model.model) is not None
    baseline_section = sections.build_baseline_section(
        metrics, metric_set, test_metadata, has_stored_baselines, is_refitted
    )
    if has_times:
        sections.add_time_series_plot(baseline_section, metrics, rows, positive_index, naive_y_pred, test_metadata)
    return Report(
        title=f"Predicting {format_target_names(target_spec.names)}",
        metrics=metrics,
        summary=_format_summary(metrics, baseline_section, score_section),
        sections=[baseline_section, *_build_detail_sections(metrics, saved_model, rows, metric_set, score_section)],
        alerts=metrics["alerts"],
        verdict=verdict,
        test_prediction_columns=build_test_prediction_columns(saved_model, rows, labels, positive_index),
    )


def _resolve_positive_class(
    test_sets: list[TestPredictions], rows: PredictionRows, labels: list[Any]
) -> tuple[list[TestPredictions], int | None]:
    """Return `test_sets` with a common positive class, and its index in `labels`, or None unless binary.

    An MLP stores no positive class, so it is inferred from `rows`.
    """
    saved_model = test_sets[-1].saved_model
    target_spec = saved_model.model.target_spec
    if not target_spec.is_binary:
        return test_sets, None
    label_indices = [labels.index(label) for label in target_spec.prediction_labels]
    model_positive_index = saved_model.prediction_config.positive_index
    if model_positive_index is None:
        class_weights = np.bincount(rows.y_true, rows.weights, len(labels))[label_indices]
        model_positive_index = infer_positive_index(target_spec.prediction_labels, class_weights.tolist())
    config = replace(saved_model.prediction_config, positive_index=model_positive_index)
    updated_sets = [
        replace(test_set, saved_model=replace(test_set.saved_model, prediction_config=config)) for test_set in test_sets
    ]
    return updated_sets, label_indices[model_positive_index]


def _select_naive_forecast(
    test_sets: list[TestPredictions], rows: PredictionRows, table_metadata: RowMetadata, metric: Metric
) -> _NaiveForecast | None:
    """Return the naive forecast that scores best, or None if most rows have no history.

    A row without history gets the model's prediction.
    """
    assert table_metadata.times is not None
    forecasts_by_set = []
    for test_set in test_sets:
        times = table_metadata.times[np.searchsorted(table_metadata.row_numbers, test_set.rows.row_numbers)]
        history = test_set.training_observations or TimeSeriesObservations(test_set.table, times, test_set.rows.y_true)
        forecasts_by_set.append(compute_naive_forecasts(history, test_set.table, times, table_metadata.is_datetime))
    pooled = {key: np.concatenate([forecasts[key] for forecasts in forecasts_by_set]) for key in forecasts_by_set[0]}
    last_values = next(iter(pooled.values()))
    if np.isnan(last_values).mean() > _MAX_MISSING_FORECAST_FRACTION:
        return None
    candidates = {key: np.where(np.isnan(forecast), rows.y_pred, forecast) for key, forecast in pooled.items()}
    method, search_index = select_best_candidate(candidates, rows, metric)
    return _NaiveForecast(method, candidates[method, search_index])


def _inspect_model(
    test_sets: list[TestPredictions],
    rows: PredictionRows,
    metric_set: MetricSet,
    unseen_identifiers: diagnostics.UnseenIdentifiers | None,
    table_metadata: RowMetadata,
) -> dict[str, Any]:
    """Return the entries of metrics.json on the data, the training run and the columns that the model relies on."""
    last_set = test_sets[-1]
    model = last_set.saved_model.model
    training_metadata = last_set.saved_model.training_metadata
    ensemble = get_ensemble(model)
    importances = inspection.compute_permutation_importances(test_sets, metric_set.loss_metric)
    top_names = [entry["column"] for entry in importances[:_TOP_COLUMN_COUNT]]

    leakage_candidates = [entry["column"] for entry in importances[:_TOP_COLUMN_COUNT] if entry["rise"] > 0]
    identifier_entry = None
    if unseen_identifiers is not None:
        leakage_candidates = [name for name in leakage_candidates if name != unseen_identifiers.column_name]
        identifier_entry = diagnostics.score_unseen_identifiers(unseen_identifiers, metric_set.headline_metric)
    effects = [
        compute_partial_dependence(last_set, name, table_metadata.category_orders.get(name)) for name in top_names
    ]
    return {
        "data": {
            **diagnostics.compute_duplicate_statistics(rows, test_sets, metric_set.headline_metric),
            "giveaway_columns": diagnostics.find_target_leakage(test_sets, leakage_candidates),
            "ignored_columns": model.schema.ignored_names,
            "repeated_identifier": identifier_entry,
            "unknown_classes": last_set.labels[model.target_spec.prediction_count :],
        },
        "training": asdict(training_metadata.history),
        "trials": [asdict(trial) for trial in training_metadata.trials],
        "importance": importances,
        "derived": inspection.compute_engineered_feature_importances(last_set, metric_set.loss_metric),
        "terms": inspection.find_top_terms(last_set),
        "members": {"network": 1.0} if ensemble is None else ensemble.get_learner_weights(),
        "effects": [effect for effect in effects if effect is not None],
        "worst_rows": inspection.find_highest_loss_rows(test_sets, metric_set.loss_metric, top_names),
    }


def _describe_results(
    metrics: dict[str, Any], saved_model: SavedModel, rows: PredictionRows, metric_set: MetricSet, has_times: bool
) -> dict[str, Any]:
    """Return the text entries of metrics.json, which describe the numbers in `metrics`."""
    schema = saved_model.model.schema
    metric = metric_set.primary_metric
    segment_warnings = format_segment_warnings(metrics["segments"], metric, metrics["test"][metric.key])
    findings = format_findings(metrics, metric_set.headline_metric)
    caveats = overview.format_caveats(metrics, rows, metric, saved_model.prediction_config, has_times)
    column_count = schema.sparse_column_count or len(schema.column_types)
    quantile = saved_model.parameters["quantile"] if saved_model.parameters.get("loss") == "quantile" else None
    return {
        "findings": [*findings, *segment_warnings, *schema.describe_ignored_columns()],
        "alerts": format_alerts(metrics, metric_set.headline_metric),
        "overview": {
            "what": overview.describe_task(metrics, column_count, quantile),
            "how_well": overview.describe_performance(metrics, rows),
            "drivers": overview.describe_top_features(metrics, column_count),
            "cautions": [*segment_warnings, *caveats][:_MAX_CAUTION_COUNT],
        },
    }


def _build_detail_sections(
    metrics: dict[str, Any],
    saved_model: SavedModel,
    rows: PredictionRows,
    metric_set: MetricSet,
    score_section: Section,
) -> list[Section]:
    """Return the sections that follow the comparison with the baselines, in the page's order."""
    training_metadata = saved_model.training_metadata
    learner_weights = {} if get_ensemble(saved_model.model) is None else metrics["members"]
    is_classification = saved_model.model.target_spec.is_classification
    detail_sections = []
    if metrics["decisions"]:
        detail_sections.append(build_threshold_section(metrics["decisions"], metrics["test"]["positive"]))
    if metrics["segments"]:
        detail_sections.append(build_segment_section(metrics["segments"], metric_set.primary_metric))
    detail_sections += [
        sections.build_importance_section(metrics, metric_set.loss_metric),
        score_section,
        sections.build_data_section(metrics, rows.y_true),
        sections.build_highest_loss_section(metrics["worst_rows"]),
        build_training_section(training_metadata.history, learner_weights, is_classification),
    ]
    if training_metadata.trials:
        detail_sections.append(build_tuning_section(training_metadata.trials))
    return detail_sections


def _format_summary(metrics: dict[str, Any], baseline_section: Section, score_section: Section) -> str:
    """Return the report's text for a terminal."""
    overview_text = metrics["overview"]
    cautions = overview_text["cautions"][:-1]  # the last is normally the generic caveat
    blocks = [
        *metrics["alerts"],
        baseline_section.paragraphs[0],
        str(baseline_section.tables[0]),
        metrics["verdict"],
        f"{overview_text['what']} {overview_text['how_well']}",
        "\n".join(cautions),
        str(score_section.tables[0]),
    ]
    scores = metrics["test"]
    if metrics["task"] in ("classification", "ordinal") and len(scores["labels"]) <= _MAX_SUMMARY_CLASS_COUNT:
        matrix = str(classification.build_confusion_table(scores["confusion_matrix"], scores["labels"]))
        if max(map(len, matrix.splitlines())) <= _TERMINAL_WIDTH:
            blocks.append(matrix)
    printed = {*metrics["alerts"], *cautions}
    findings = [text for text in metrics["findings"] if text not in printed and not text.startswith("Ignored")]
    blocks.append("\n".join(findings))
    return "\n\n".join(block for block in blocks if block)
