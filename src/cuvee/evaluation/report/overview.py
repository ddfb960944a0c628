"""The non-technical sentences at the top of a report. `metrics` is the contents of metrics.json."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cuvee.evaluation.formatting import (
    format_count,
    format_inline_title,
    format_percent,
    format_rounded,
    format_target_names,
    format_value,
    truncate_label,
)
from cuvee.evaluation.predictions import PredictionRows
from cuvee.evaluation.report.regression import is_skewed, is_zero_inflated
from cuvee.evaluation.scoring import Metric
from cuvee.evaluation.threshold_analysis import compute_cumulative_gains
from cuvee.model.saved_model import PredictionConfig

_MAX_RARE_CLASS_RATE = 0.3  # below it, performance is described by cumulative gains instead of accuracy

_TOP_FEATURE_COUNT = 3
_MIN_IMPORTANCE_RATIO = 0.03  # of the top column's importance
_MIN_NOTABLE_IMPORTANCE = 0.05  # relative increase in the loss
_MIN_MONOTONICITY = 0.7  # the ratio of a curve's net change to its total variation

# A caveat is added beyond each of these limits.
_MIN_RECALL = 0.2
_MAX_LOG_ODDS_SHIFT = 0.1
_MAX_TRAINING_OVERLAP = 0.05
_MIN_ROW_COUNT = 200
_MIN_CLASS_ROW_COUNT = 50
_MAX_COVERAGE_SHORTFALL = 0.03  # beyond sampling error
_MIN_COVERAGE_ROW_COUNT = 50
_MAX_OUTLIER_ERROR_FRACTION = 0.5  # of the squared error, in the worst 1% of the rows


def describe_task(metrics: dict[str, Any], column_count: int, quantile: float | None) -> str:
    """Describe what the model predicts. `quantile` is None unless it was trained with the quantile loss."""
    scores = metrics["test"]
    task = metrics["task"]
    target = format_target_names(metrics["targets"])
    if "positive" in scores:
        subject = f"The chance that {target} is {scores['positive']!r}"
    elif task == "regression":
        statistic = "value" if quantile is None else f"{format_percent(quantile)} quantile"
        subject = f"The {statistic} of {target}"
    elif task == "multilabel":
        subject = f"A yes or a no for each of {target}"
    else:
        noun = "grades" if task == "ordinal" else "classes"
        subject = f"Which of {len(scores['labels']):,} {noun} {target} is"
    description = f"{subject}, from {format_count(column_count, 'column')}."
    if metrics["decisions"]:
        description += f" That is so in {format_percent(metrics['decisions']['base_rate'])} of the test rows."
    return description


def describe_performance(metrics: dict[str, Any], rows: PredictionRows) -> str:
    """Describe the model's performance by the statistic that best suits the target's distribution."""
    if metrics["task"] == "regression":
        return _describe_regression_performance(metrics, rows)
    scores = metrics["test"]
    decisions = metrics["decisions"]
    if decisions and decisions["base_rate"] < _MAX_RARE_CLASS_RATE:
        gains_by_fraction = dict(zip(decisions["shares"], decisions["gains"], strict=True))
        return (
            f"The tenth of the rows that it ranks likeliest holds {format_percent(gains_by_fraction[0.1])} of the"
            f" {scores['positive']!r} ones, where a random tenth would hold 10%."
            f" The likelier half holds {format_percent(gains_by_fraction[0.5])}."
        )
    if metrics["task"] == "multilabel":
        noun = "labels"
        majority_accuracy = float(np.mean(0.5 + np.abs(np.average(rows.y_true, axis=0, weights=rows.weights) - 0.5)))
    else:
        noun = "rows"
        majority_accuracy = np.bincount(rows.y_true, rows.weights).max() / rows.weights.sum()
    description = (
        f"It gets {format_percent(scores['accuracy'])} of the {noun} right, where always giving the commonest answer"
        f" gets {format_percent(majority_accuracy)}."
    )
    if "within_one" in scores:
        description += f" It is within one grade for {format_percent(scores['within_one'])}."
    return description


def _describe_regression_performance(metrics: dict[str, Any], rows: PredictionRows) -> str:
    weights = rows.weights
    if metrics["metric"] == "pinball_loss":
        coverage = np.average(rows.y_true <= rows.y_pred, axis=0, weights=weights).mean()
        return f"{format_percent(coverage)} of the true values lie at or below the prediction."
    r2 = max(metrics["test"]["r2"] or 0, 0)
    r2_phrase = f"explains {format_percent(r2)} of the variation"
    if len(metrics["targets"]) > 1:
        return f"On average over the targets, it {r2_phrase}."

    y_true = rows.y_true[:, 0]
    y_pred = rows.y_pred[:, 0]
    if is_zero_inflated(y_true):
        gain_at_10, gain_at_90 = compute_cumulative_gains(y_pred, y_true, weights, [0.1, 0.9])
        total_ratio = weights @ y_pred / (weights @ y_true)
        return (
            f"The tenth of the rows with the highest predictions holds {format_percent(gain_at_10)} of the total,"
            f" and the lowest tenth holds {format_percent(1 - gain_at_90)}."
            f" The predictions add up to {format_percent(total_ratio)} of the true total."
        )
    errors = np.abs([y_pred - y_true, rows.constant_baseline[:, 0] - y_true])
    if is_skewed(y_true):
        relative_errors = errors / np.maximum(np.abs(y_true), 1e-300)
        model_error, constant_error = np.quantile(relative_errors, 0.5, axis=1, method="inverted_cdf", weights=weights)
        return (
            f"Half of its predictions are within {format_percent(model_error)} of the truth, against"
            f" {format_percent(constant_error)} for a constant. It {r2_phrase}."
        )
    model_error, constant_error = np.average(errors, axis=1, weights=weights)
    return (
        f"It misses by {format_rounded(model_error)} on average, where a constant misses by"
        f" {format_rounded(constant_error)}. It {r2_phrase}."
    )


def describe_top_features(metrics: dict[str, Any], column_count: int) -> str:
    """Name the most important columns, each with the direction of its effect if that is clear."""
    importances = metrics["importance"]
    effects_by_column = {effect["column"]: effect for effect in metrics["effects"]}
    phrases = [
        entry["column"] + _describe_direction(effects_by_column.get(entry["column"]))
        for entry in importances[:_TOP_FEATURE_COUNT]
        if entry["rise"] > max(_MIN_IMPORTANCE_RATIO * importances[0]["rise"], 0)
    ]
    if not phrases:
        return "No column can be shown to matter."
    if len(importances) < column_count and importances[0]["relative_rise"] < _MIN_NOTABLE_IMPORTANCE:
        return f"It weighs {column_count:,} columns together, and none stands out. The first is {phrases[0]}."
    if len(phrases) == 1:
        return f"Mostly {phrases[0]}."
    return f"Mostly {phrases[0]}, then {' and '.join(phrases[1:])}."


def _describe_direction(effect: dict[str, Any] | None) -> str:
    """Return a parenthetical on the partial dependence `effect`, or "" if it has no simple description."""
    if effect is None or len(effect["lines"]) > 1 or len(effect["values"]) < 2:
        return ""
    (means,) = map(np.array, effect["lines"].values())
    if effect["kind"] == "category":
        highest = truncate_label(effect["values"][means.argmax()], 30)
        lowest = truncate_label(effect["values"][means.argmin()], 30)
        return f" (highest for {highest}, lowest for {lowest})"
    net_change = means[-1] - means[0]
    if effect["kind"] == "date" or abs(net_change) < _MIN_MONOTONICITY * np.abs(np.diff(means)).sum():
        return ""
    return " (more means higher)" if net_change > 0 else " (more means lower)"


def format_caveats(
    metrics: dict[str, Any], rows: PredictionRows, metric: Metric, config: PredictionConfig, has_times: bool
) -> Iterator[str]:
    """Yield caveats in order of decreasing severity. The last is generic, and always present."""
    scores = metrics["test"]
    decisions = metrics["decisions"]
    comparison = metrics["comparison"]
    if "naive" in comparison and comparison["naive"]["model_is"] != "better":
        model_score = format_value(comparison["model"][metric.key]["value"], metric.is_fraction)
        naive_score = format_value(comparison["naive"][metric.key]["value"], metric.is_fraction)
        yield (
            f"Repeating {comparison['naive']['method']} gives {format_inline_title(metric.title)} {naive_score},"
            f" against the model's {model_score}."
        )
    if decisions and config.threshold is None:
        (recall,) = (
            entry["recall"] for entry in decisions["thresholds"] if entry["threshold"] == decisions["threshold"]
        )
        if recall < _MIN_RECALL:
            amount = f"only {format_percent(recall)}" if recall else "none"
            yield (
                f"At a threshold of 50% it finds {amount} of the {scores['positive']!r} rows."
                " Choose a lower one under Decisions."
            )
    if abs(np.log(config.odds_factor)) > _MAX_LOG_ODDS_SHIFT:
        yield "It was trained with class weights, so its probabilities are not the true chances."
    overlap = metrics["data"]["share_with_twin_in_training"] or 0
    if overlap > _MAX_TRAINING_OVERLAP and not metrics["data"]["has_seen_these_rows"]:
        yield f"{format_percent(overlap)} of the test rows were also in training, which flatters these figures."
    if metrics["task"] == "regression":
        yield from _format_regression_caveats(scores, rows)

    if len(rows) < _MIN_ROW_COUNT:
        yield f"The test has only {format_count(len(rows), 'row')}, so these figures are rough."
    elif decisions:
        minority_count = min(entry["support"] for entry in scores["classes"])
        if minority_count < _MIN_CLASS_ROW_COUNT:
            count_text = format_count(minority_count, "row")
            yield f"The test has only {count_text} of the rarer class, so these figures are rough."
    if has_times:
        yield "These figures are for one stretch of time, and may not last."
    else:
        yield "These figures hold for rows like those tested. What drives a prediction need not cause the outcome."


def _format_regression_caveats(scores: dict[str, Any], rows: PredictionRows) -> Iterator[str]:
    """Yield caveats on interval coverage and, for the first target, on zero inflation and outlying errors."""
    intervals = scores.get("intervals")
    if intervals and len(rows) >= _MIN_COVERAGE_ROW_COUNT:
        min_coverage = intervals["promised"] - _MAX_COVERAGE_SHORTFALL - len(rows) ** -0.5
        if intervals["coverage"] < min_coverage:
            coverage = format_percent(intervals["coverage"])
            yield f"Its {intervals['promised']:.0%} intervals held only {coverage} of the values."
    y_true = rows.y_true[:, 0]
    if is_zero_inflated(y_true):
        zero_percentage = format_percent(np.mean(y_true == 0))
        yield f"{zero_percentage} of the true values are zero, so a prediction is an average over many rows."
    if len(rows) >= _MIN_ROW_COUNT:
        errors = np.abs(y_true - rows.y_pred[:, 0])
        squared_errors = np.sort(np.square(errors / (errors.max() or 1)))
        outlier_count = len(rows) // 100
        outlier_fraction = squared_errors[-outlier_count:].sum() / (squared_errors.sum() or 1)
        if outlier_fraction > _MAX_OUTLIER_ERROR_FRACTION:
            percentage = format_percent(outlier_fraction)
            yield f"A few misses are very large: the worst 1% make up {percentage} of the squared error."
