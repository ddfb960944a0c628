"""The sentences of a report's verdict, alerts and findings. `metrics` is the contents of metrics.json."""

from collections.abc import Iterator
from typing import Any

from cuvee.evaluation.baseline_comparison import MIN_VERDICT_ROW_COUNT
from cuvee.evaluation.formatting import format_inline_title, format_list, format_value
from cuvee.evaluation.scoring import Metric

_MIN_CONCLUSIVE_ROW_COUNT = 100
_MIN_IMBALANCE_RATIO = 3  # of the largest class's row count to the smallest's


def format_verdict(
    comparison: dict[str, Any], metric: Metric, *, row_count: int, is_sample_sufficient: bool, has_ranking_skill: bool
) -> str:
    """State which baselines the model beats. `has_ranking_skill` matters only if it does not beat the constant."""
    if not is_sample_sufficient:
        units = "distinct rows, groups or times among the test rows"
        if row_count < MIN_VERDICT_ROW_COUNT:
            units = "test rows"
        return f"There are too few {units} to tell whether the model beats a constant or a linear model."
    if comparison["constant"]["model_is"] != "better":
        if has_ranking_skill:
            title = format_inline_title(metric.title)
            return f"The model ranks rows better than chance, but by {title} it does not beat a constant prediction."
        caveat = f" that {row_count} test rows can show" if row_count < _MIN_CONCLUSIVE_ROW_COUNT else ""
        return f"The model has learnt nothing{caveat}: it does not beat a constant prediction."

    baseline_names = {"constant": "a constant prediction", "linear": "a linear model"}
    if "naive" in comparison:
        baseline_names["naive"] = f"repeating {comparison['naive']['method']}"
    names_by_result: dict[str, list[str]] = {"better": [], "level": [], "worse": []}
    for key, name in baseline_names.items():
        names_by_result[comparison[key]["model_is"]].append(name)
    beaten_names = names_by_result["better"]
    beaten_text = beaten_names[-1]
    if len(beaten_names) > 1:
        beaten_text = f"{', '.join(beaten_names[:-1])} and {beaten_names[-1]}"
    exceptions = [
        f"{phrase} {' or '.join(names_by_result[result])}"
        for result, phrase in (("worse", "does worse than"), ("level", "is no better than"))
        if names_by_result[result]
    ]
    if exceptions:
        return f"The model beats {beaten_text}, but {' and '.join(exceptions)}."
    if len(beaten_names) == 2:
        return f"The model beats both {beaten_text}."
    return f"The model beats {beaten_text}."


def format_alerts(metrics: dict[str, Any], headline_metric: Metric) -> list[str]:
    """Return a warning for each problem that makes the scores unreliable."""
    data = metrics["data"]
    alerts = []
    if data["has_seen_these_rows"]:
        alerts.append("The model has seen these rows in training, so the scores below say little about new ones.")
    if data["repeated_identifier"]:
        alerts.append(_format_identifier_alert(metrics, headline_metric))
    return alerts + _format_leakage_warnings(data)


def _format_identifier_alert(metrics: dict[str, Any], metric: Metric) -> str:
    entry = metrics["data"]["repeated_identifier"]
    consequence = "They say little about new ones."
    if entry[metric.key] is not None:
        unseen_score = format_value(entry[metric.key], metric.is_fraction)
        overall_score = format_value(metrics["comparison"]["model"][metric.key]["value"], metric.is_fraction)
        title = format_inline_title(metric.title)
        consequence = f"For new ones the {title} is {unseen_score}, against {overall_score}."
    return (
        f"The column {entry['column']!r} repeats, and its rows share a target, so the scores below are for known"
        f" values of it. {consequence} To predict for new ones, fit with it as the group."
    )


def _format_leakage_warnings(data: dict[str, Any]) -> list[str]:
    return [
        f"The column {name!r} alone gives the target away."
        " If it will not be known when you predict, drop it and fit again."
        for name in data["giveaway_columns"]
    ]


def format_findings(metrics: dict[str, Any], headline_metric: Metric) -> Iterator[str]:
    """Yield the findings on target leakage, engineered features, duplicate rows and classes."""
    data = metrics["data"]
    yield from _format_leakage_warnings(data)
    if metrics["derived"]:
        names = format_list([entry["column"] for entry in metrics["derived"]], max_item_count=5)
        yield f"The model found these combinations of columns, and relies on them: {names}."
    yield from _format_duplicate_findings(data, metrics["test"]["rows"], headline_metric)
    if data["unknown_classes"]:
        yield (
            "The model never met these classes in training, so it cannot predict them:"
            f" {format_list(data['unknown_classes'])}."
        )
    if metrics["task"] in ("classification", "ordinal"):
        yield from _format_class_findings(metrics["test"])


def _format_duplicate_findings(data: dict[str, Any], row_count: int, metric: Metric) -> Iterator[str]:
    overlap = data["share_with_twin_in_training"]
    if overlap is None:
        yield "This model keeps no record of its training rows, so nothing here can tell whether it has seen these."
    elif overlap and not data["has_seen_these_rows"]:
        qualifier = "" if data["is_share_exact"] else "About "
        percentage = f"{overlap:.1%}" if overlap > 0.001 else f"{overlap:.3%}"
        finding = (
            f"{qualifier}{percentage} of the test rows have a duplicate among the training rows, which flatters the"
            " score."
        )
        score = data[f"{metric.key}_without_twins"]
        if score is not None:
            title = format_inline_title(metric.title)
            finding += f" Without them the {title} is {format_value(score, metric.is_fraction)}."
        yield finding
    if data["repeated_rows"]:
        yield (
            f"{data['repeated_rows']:,} of the {row_count:,} test rows repeat another test row."
            " The intervals count copies once."
        )


def _format_class_findings(scores: dict[str, Any]) -> Iterator[str]:
    present_classes = [entry for entry in scores["classes"] if entry["support"]]
    sorted_classes = sorted(present_classes, key=lambda entry: entry["support"])
    minority = sorted_classes[0]
    majority = sorted_classes[-1]
    if majority["support"] >= _MIN_IMBALANCE_RATIO * minority["support"]:
        yield (
            f"The classes are imbalanced: {majority['label']!r} has {majority['support']:,} test rows and"
            f" {minority['label']!r} has {minority['support']:,}."
            f" Balanced accuracy, {scores['balanced_accuracy']:.1%}, counts each class equally."
        )
    if unpredicted_labels := [entry["label"] for entry in present_classes if not entry["predicted"]]:
        yield f"These classes occur but are never predicted: {format_list(unpredicted_labels)}."
