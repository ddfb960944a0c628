"""The report's sections on baselines, importance, data and highest-loss rows, which every task has.

`metrics` is the contents of metrics.json.
"""

from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from cuvee.evaluation.formatting import (
    format_inline_title,
    format_percent,
    format_value,
    format_with_interval,
    truncate_label,
)
from cuvee.evaluation.predictions import PredictionRows
from cuvee.evaluation.report import plots
from cuvee.evaluation.report.classification import find_most_frequent_classes
from cuvee.evaluation.report.document import Section, TextTable
from cuvee.evaluation.report.regression import MAX_PLOTTED_TARGET_COUNT, is_skewed, is_zero_inflated
from cuvee.evaluation.row_metadata import RowMetadata
from cuvee.evaluation.scoring import Metric, MetricSet
from cuvee.utils.arrays import Float64Array

_TASK_TITLES = {"ordinal": "ordered classification", "multilabel": "multi-label classification"}
_ROW_FIELD_TITLES = {
    "row": "Row",
    "true": "True",
    "predicted": "Predicted",
    "chance_of_true": "Chance given to the truth",
}
_COMPARED_METRIC_COUNT = 2
_MAX_BAR_COUNT = 10
_MAX_PERIOD_COUNT = 120
_MIN_RATE_ROW_COUNT = 100  # per period, for the positive class's rate


def build_baseline_section(
    metrics: dict[str, Any],
    metric_set: MetricSet,
    row_metadata: RowMetadata,
    has_stored_baselines: bool,
    is_refitted: bool,
) -> Section:
    """Return a section with the scores of the model and its baselines."""
    comparison = metrics["comparison"]
    task_title = _TASK_TITLES.get(metrics["task"], metrics["task"])
    introduction = f"This {task_title} was tested on {metrics['test']['rows']:,} rows: {metrics['tested_on']}."
    if is_refitted:
        introduction += " The saved model was then trained again on every row."

    method = _describe_comparison_method(metric_set.primary_metric, row_metadata)
    if not has_stored_baselines:
        method += " The baselines were cross-validated on the test rows."
    row_titles = {"model": "This model"}
    if "naive" in comparison:
        row_titles["naive"] = comparison["naive"]["method"].capitalize()
        if not comparison["naive"]["is_from_training"]:
            method += " The naive forecast repeats earlier test rows, which the model was not given."
    row_titles |= {"linear": "Linear model", "constant": "Constant"}

    compared_metrics = metric_set.all_metrics[:_COMPARED_METRIC_COUNT]
    header = ["", *(f"{metric.title} (95% interval)" for metric in compared_metrics)]
    table_rows = []
    for name, title in row_titles.items():
        scores = [format_with_interval(comparison[name][metric.key], metric.is_fraction) for metric in compared_metrics]
        table_rows.append([title, *scores])
    section = Section("Against simpler methods", [introduction, method])
    section.add_table(header, table_rows)
    return section


def _describe_comparison_method(metric: Metric, row_metadata: RowMetadata) -> str:
    if row_metadata.times is not None:
        resampled_units = "times"
    elif row_metadata.groups is not None:
        resampled_units = "groups"
    else:
        resampled_units = "test rows"
    direction = "higher" if metric.greater_is_better else "lower"
    return (
        f"The verdict compares {format_inline_title(metric.title)} on the same rows, where {direction} is better."
        f" The intervals show how far a score could move with other {resampled_units}."
    )


def add_time_series_plot(
    section: Section,
    metrics: dict[str, Any],
    rows: PredictionRows,
    positive_index: int | None,
    naive_forecast: Float64Array | None,
    row_metadata: RowMetadata,
) -> None:
    """Plot the mean target and prediction over time, for the first numeric target or the positive class, if any."""
    assert row_metadata.times is not None
    if metrics["task"] == "regression":
        series = {"Actual": rows.y_true[:, 0], "Predicted": rows.y_pred[:, 0]}
        if naive_forecast is not None:
            series["Naive"] = naive_forecast[:, 0]
        y_label = truncate_label(metrics["targets"][0], 30)
        max_period_count = _MAX_PERIOD_COUNT
    elif positive_index is not None:
        series = {"Actual": rows.y_true == positive_index, "Predicted": rows.y_pred[:, positive_index]}
        y_label = "Rate"
        max_period_count = max(min(len(rows) // _MIN_RATE_ROW_COUNT, _MAX_PERIOD_COUNT), 2)
    else:
        return

    distinct_times, time_ranks = np.unique(row_metadata.times, return_inverse=True)
    period_ids = time_ranks * min(len(distinct_times), max_period_count) // len(distinct_times)
    weights = rows.weights + 1e-300  # a period whose weights are all 0 still gets a mean
    period_weights = np.bincount(period_ids, weights)
    mean_times = np.bincount(period_ids, row_metadata.times * weights) / period_weights
    means = {name: np.bincount(period_ids, values * weights) / period_weights for name, values in series.items()}

    x = mean_times.round().astype("M8[s]") if row_metadata.is_datetime else mean_times
    draw = partial(plots.plot_lines, x, means, "", y_label, percent_axes="" if positive_index is None else "y")
    caption = "The mean of the test rows at each time." if len(mean_times) < len(rows) else "For each test row."
    section.add_plot("over_time", "Actual against predicted", caption, draw)


def build_data_section(metrics: dict[str, Any], y_true: Any) -> Section:
    """Return a section with the findings and the target's distribution."""
    section = Section("Data", metrics["findings"] or ["Nothing about these rows needs a warning."])
    if metrics["task"] == "regression":
        target_names = metrics["targets"]
        for index, target_name in enumerate(target_names[:MAX_PLOTTED_TARGET_COUNT]):
            plot_name = f"target_{target_name}" if len(target_names) > 1 else "target"
            _add_target_histogram(section, plot_name, target_name, y_true[:, index])
    else:
        classes = [metrics["test"]["classes"][index] for index in find_most_frequent_classes(metrics["test"])]
        labels = [entry["label"] for entry in classes]
        row_counts = [entry["support"] for entry in classes]
        draw = partial(plots.plot_grouped_bars, labels, {"": row_counts}, "Class", "Rows")
        section.add_plot("target", "The target", "In the test rows.", draw)
    return section


def _add_target_histogram(section: Section, plot_name: str, target_name: str, y_true: Float64Array) -> None:
    """Plot `y_true`, without its zeros if they are frequent and the positive values need a logarithmic axis."""
    values = y_true
    caption = "In the test rows."
    if is_zero_inflated(y_true) and is_skewed(y_true[y_true > 0]):
        values = y_true[y_true > 0]
        caption = f"In the {format_percent(float(np.mean(y_true > 0)))} of the test rows where it is not zero."
    draw = partial(plots.plot_histogram, values, "Value", is_logarithmic=is_skewed(values))
    section.add_plot(plot_name, f"The target: {target_name}", caption, draw)


def build_importance_section(metrics: dict[str, Any], loss_metric: Metric) -> Section:
    """Return a section with permutation importances, top terms and partial dependence."""
    introduction = (
        "This shows what the model relies on, not what causes the target."
        " Columns that say the same thing share the credit."
    )
    section = Section("What drives it", [introduction])
    if metrics["importance"]:
        draw = partial(_plot_importances, metrics["importance"][:_MAX_BAR_COUNT], loss_metric)
        section.add_plot("importance", "Importance", "How much the error grows when a column is shuffled.", draw)
    if metrics["derived"]:
        draw = partial(_plot_importances, metrics["derived"][:_MAX_BAR_COUNT], loss_metric)
        section.add_plot("derived", "Derived columns", "The model made these from the others.", draw)

    header = ["Target" if metrics["task"] == "regression" else "Class", "Terms that raise it", "Terms that lower it"]
    for column_name, entries in groupby(metrics["terms"], itemgetter("column")):
        table_rows = [[str(entry["output"]), ", ".join(entry["up"]), ", ".join(entry["down"])] for entry in entries]
        title = f"The most telling terms in {column_name}"
        section.tables.append(TextTable(title, [header, *table_rows], is_left_aligned=True))

    for effect in metrics["effects"]:
        caption = "The mean prediction with only this column changed."
        if effect["tried"] > len(effect["values"]) and not effect["is_ordered"]:
            caption += f" The highest and lowest of its {effect['tried']} commonest values."
        draw = partial(_plot_partial_dependence, effect)
        section.add_plot(f"effect_{effect['column']}", f"Effect of {effect['column']}", caption, draw)
    return section


def _plot_importances(importances: list[dict[str, Any]], loss_metric: Metric) -> Figure:
    names = [entry["column"] for entry in importances]
    increases = [max(entry["relative_rise"], 0) for entry in importances]
    x_label = f"Rise in {format_inline_title(loss_metric.title)}"
    return plots.plot_horizontal_bars(names, increases, x_label, is_relative_increase=True)


def _plot_partial_dependence(effect: dict[str, Any]) -> Figure:
    values = effect["values"]
    series = effect["lines"]
    quantity = effect["measure"]
    is_fraction = quantity == "Probability"
    if effect["kind"] == "category":
        if effect["is_ordered"] and len(values) > 2:
            return plots.plot_ordered_categories(values, series, quantity, is_fraction)
        return plots.plot_ranked_categories(values, series, quantity, is_fraction)
    x = np.array(values).astype("M8[s]") if effect["kind"] == "date" else np.array(values)
    x_label = truncate_label(effect["column"], 36)
    return plots.plot_lines(x, series, x_label, quantity, percent_axes="y" if is_fraction else "")


def build_highest_loss_section(entries: list[dict[str, Any]]) -> Section:
    """Return a section with a table of `entries`, which is `worst_rows` of metrics.json."""
    titles = {key: title for key, title in _ROW_FIELD_TITLES.items() if key in entries[0]}
    column_names = list(entries[0]["cells"])
    table_rows = []
    for entry in entries:
        prediction_fields = [format_value(entry[key], is_fraction=key == "chance_of_true") for key in titles]
        feature_fields = [format_value(entry["cells"].get(name)) for name in column_names]
        table_rows.append(prediction_fields + feature_fields)
    introduction = "These are worth a look: a wrong target or a typing slip often turns up here."
    section = Section("The worst-predicted rows", [introduction])
    section.add_table([*titles.values(), *column_names], table_rows)
    return section
