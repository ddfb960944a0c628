"""The table and plots of a drift report."""

from functools import partial
from typing import Any

from cuvee.evaluation.drift_statistics import DriftTest
from cuvee.evaluation.formatting import format_percent, truncate_label
from cuvee.evaluation.report import plots
from cuvee.evaluation.report.document import Section, TextTable

MAX_LISTED_COLUMN_COUNT = 40
_MAX_COLUMN_PLOT_COUNT = 6
_MAX_PLOTTED_CATEGORY_COUNT = 8


def build_drift_section(
    metrics: dict[str, Any], prediction_test: DriftTest, tests_by_column: dict[str, list[DriftTest]]
) -> Section:
    """List the columns in `metrics`, and plot the predictions and the first few of `tests_by_column`."""
    introduction = (
        f"These {metrics['rows']:,} rows were compared with the {metrics['training_rows']:,} of training,"
        f" on {metrics['date']} by Cuvee {metrics['version']}."
    )
    table_rows = [["Column", "Importance", "Now, against training"]]
    for entry in metrics["columns"][:MAX_LISTED_COLUMN_COUNT]:
        changes = " ".join(entry["changes"].values()) or "No drift."
        table_rows.append([entry["column"], format_percent(entry["importance"]), changes])
    table = TextTable("", table_rows, is_left_aligned=True)
    section = Section("", [introduction, prediction_test.description], [table])

    _add_drift_plot(section, "predictions", "The predictions", prediction_test)
    plottable_tests = [(name, test) for name, tests in tests_by_column.items() for test in tests if test.plot_values]
    for name, test in plottable_tests[:_MAX_COLUMN_PLOT_COUNT]:
        _add_drift_plot(section, f"drift_{name}", name, test)
    return section


def _add_drift_plot(section: Section, name: str, title: str, test: DriftTest) -> None:
    """Plot the category frequencies or the cumulative distribution of `test`, in training and now."""
    is_categorical = test.drift_type == "levels"
    values = test.plot_values[:_MAX_PLOTTED_CATEGORY_COUNT] if is_categorical else test.plot_values
    series = {"Training": test.reference_fractions[: len(values)], "Now": test.current_fractions[: len(values)]}
    if is_categorical:
        draw = partial(plots.plot_grouped_bars, values, series, "", "Share")
        section.add_plot(f"{name}_levels", title, "Its commonest values.", draw)
    else:
        draw = partial(plots.plot_lines, values, series, truncate_label(title, 36), "Rows", percent_axes="y")
        section.add_plot(name, title, "The share of the rows up to each of training's values.", draw)
