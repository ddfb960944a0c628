"""Functions from data to matplotlib figures. `series` maps each legend label to its values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cuvee.evaluation.formatting import format_percent, format_rounded, format_value
from cuvee.evaluation.report.axis_formatting import (
    add_legend,
    add_row_labels,
    set_category_ticks,
    set_log_scale,
    set_percent_format,
)
from cuvee.evaluation.report.figures import BLUE, FONT_SIZE, GRAY, create_figure, use_plot_style

MAX_ANNOTATED_CLASS_COUNT = 12
"""A confusion matrix with more classes has no room for numbers."""
_MAX_SCATTER_POINT_COUNT = 5000
_MAX_VERTEX_COUNT = 300
_MAX_MARKER_COUNT = 12
_MAX_TICK_COUNT = 12
_HISTOGRAM_BIN_COUNT = 30
_MAX_INTEGER_BIN_COUNT = 60
_ROW_HEIGHT = 0.36  # in inches, of a horizontal plot
# No series is distinguished by color alone.
_LINE_STYLES = ("-", "--", "-.", ":")
_MARKERS = ("o", "s", "^", "D")


def plot_lines(
    x: Any,
    series: Mapping[str, Any],
    x_label: str,
    y_label: str,
    *,
    selected_epoch: float | None = None,
    show_diagonal: bool = False,
    percent_axes: str = "",
) -> Figure:
    """Plot up to four `series` against `x`, subsampling long ones.

    `selected_epoch` adds a vertical line. `percent_axes`, such as "xy", names the axes that show fractions.
    """
    x_values = np.asarray(x)
    indices = np.unique(np.linspace(0, len(x_values) - 1, _MAX_VERTEX_COUNT).astype(int))
    marker = "o" if len(x_values) <= _MAX_MARKER_COUNT else ""
    with create_figure(x_label, y_label) as (figure, axes):
        handles = [
            axes.plot(x_values[indices], np.asarray(y)[indices], linestyle=line_style, marker=marker, markersize=3)[0]
            for y, line_style in zip(series.values(), _LINE_STYLES, strict=False)
        ]
        names = list(series)
        if selected_epoch is not None:
            handles.append(axes.axvline(selected_epoch, color=GRAY, linestyle=":"))
            names.append("Chosen epoch")
        if show_diagonal:
            limits = [min(x_values.min(), 0), max(x_values.max(), *(np.max(y) for y in series.values()))]
            axes.plot(limits, limits, ":", color=GRAY)
        set_percent_format(axes, percent_axes)
        if x_values.dtype.kind == "M":
            locator = AutoDateLocator(minticks=2, maxticks=7)  # type: ignore[no-untyped-call]
            formatter = ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
            axes.xaxis.set(major_locator=locator, major_formatter=formatter)
        if any(names):
            add_legend(axes, handles, names)
    return figure


def plot_scatter(x: Any, y: Any, x_label: str, y_label: str, reference_y: float | None, log_axes: str = "") -> Figure:
    """Plot a sample of the points, with a horizontal line at `reference_y` or, if that is None, the line y = x."""
    indices = np.random.default_rng(0).permutation(len(x))[:_MAX_SCATTER_POINT_COUNT]
    if log_axes:  # a few values near zero would occupy most of a logarithmic axis
        min_x = max(np.median(x) / 1000, 0)
        min_y = max(np.nanmedian(y) / 1000, 0)
        indices = indices[(x[indices] > min_x) & (y[indices] > min_y)]
    with create_figure(x_label, y_label) as (figure, axes):
        if len(indices):
            opacity = min(0.9, 9 / len(indices) ** 0.5 + 0.1)
            axes.plot(x[indices], y[indices], ".", alpha=opacity, markeredgewidth=0, rasterized=True)
            limits = np.array([x[indices].min(), x[indices].max()], np.float64)
            axes.plot(limits, limits if reference_y is None else [reference_y, reference_y], ":", color=GRAY)
            set_log_scale(axes, log_axes)
    return figure


def plot_histogram(values: Any, x_label: str, is_logarithmic: bool) -> Figure:
    """Plot a histogram of `values`, or of the positive ones if `is_logarithmic`. A few integers get a bin each."""
    plotted_values = values[values > 0] if is_logarithmic else values
    minimum = float(plotted_values.min())
    maximum = float(plotted_values.max())
    has_integer_bins = (
        maximum - minimum < _MAX_INTEGER_BIN_COUNT
        and np.array_equal(plotted_values, np.round(plotted_values))
        and abs(maximum) < 1e12
    )
    edges: Any
    if has_integer_bins or minimum == maximum:
        edges = np.arange(minimum - 0.5, maximum + 1)
    elif is_logarithmic:
        edges = np.unique(np.geomspace(minimum, maximum, _HISTOGRAM_BIN_COUNT + 1))
    else:
        edges = np.unique(np.linspace(minimum, maximum, _HISTOGRAM_BIN_COUNT + 1))
    if len(edges) < 2:  # a constant so large that adding 1 does not change it
        edges = np.sort([minimum * 0.9, minimum * 1.1])
    with create_figure(x_label, "Rows") as (figure, axes):
        axes.stairs(*np.histogram(plotted_values, edges), fill=True)
        if is_logarithmic and not has_integer_bins:
            set_log_scale(axes, "x")
    return figure


def plot_horizontal_bars(
    names: Sequence[Any], values: Sequence[float], x_label: str, is_relative_increase: bool = False
) -> Figure:
    """Plot a labeled bar for each of `names`. With `is_relative_increase`, `values` are displayed as in "+12%"."""
    annotations = [f"+{format_percent(value)}" if is_relative_increase else format_value(value) for value in values]
    with create_figure(x_label, "", height=0.8 + _ROW_HEIGHT * len(names)) as (figure, axes):
        positions = add_row_labels(axes, names, annotations)
        axes.barh(positions, values, height=0.3, color=BLUE)
        if is_relative_increase:
            set_percent_format(axes, "x")
    return figure


def plot_ranked_categories(
    categories: Sequence[str], series: Mapping[str, Any], x_label: str, is_fraction: bool
) -> Figure:
    """Draw a dot plot with a row for each of `categories`. Unlike a bar chart's, its axis need not start at zero."""
    annotations = [""] * len(categories)
    if len(series) == 1:
        (only_values,) = series.values()
        annotations = [format_percent(value) if is_fraction else format_rounded(value) for value in only_values]
    height = 0.9 + 0.3 * len(series) ** 0.5 + _ROW_HEIGHT * len(categories)
    with create_figure(x_label, "", height=height) as (figure, axes):
        positions = add_row_labels(axes, categories, annotations)
        axes.hlines(positions, 0, 1, "#DDDDDD", linewidth=0.8, transform=axes.get_yaxis_transform(), zorder=0)
        handles = [
            axes.plot(values, positions, marker, markersize=5)[0]
            for values, marker in zip(series.values(), _MARKERS, strict=False)
        ]
        if is_fraction:
            set_percent_format(axes, "x")
        add_legend(axes, handles, list(series))
    return figure


def plot_ordered_categories(
    categories: Sequence[str], series: Mapping[str, Any], y_label: str, is_fraction: bool
) -> Figure:
    """Plot `series` as lines over `categories`, of which an evenly spaced subset is labeled."""
    figure = plot_lines(np.arange(len(categories)), series, "", y_label, percent_axes="y" if is_fraction else "")
    tick_count = min(len(categories), _MAX_TICK_COUNT)
    positions = np.unique(np.linspace(0, len(categories) - 1, tick_count).round().astype(np.int64)).tolist()
    labels = [categories[position] for position in positions]
    with use_plot_style():
        set_category_ticks(figure.axes[0].xaxis, labels, can_rotate=True, positions=positions)
    return figure


def plot_grouped_bars(labels: Sequence[Any], series: Mapping[str, Any], x_label: str, y_label: str) -> Figure:
    """Plot a group of vertical bars for each of `labels`, with one bar for each of `series`."""
    group_width = 0.8
    bar_width = group_width / len(series)
    group_starts = np.arange(len(labels)) - group_width / 2
    with create_figure(x_label, y_label) as (figure, axes):
        handles = [
            axes.bar(group_starts + (index + 0.5) * bar_width, heights, bar_width)
            for index, heights in enumerate(series.values())
        ]
        set_category_ticks(axes.xaxis, labels, can_rotate=True)
        if len(series) > 1:
            add_legend(axes, handles, list(series))
    return figure


def plot_confusion_matrix(counts: Any, labels: Sequence[Any], normalize: bool) -> Figure:
    """Plot `counts`, of shape (true classes, predicted classes). With `normalize`, each row sums to 100%."""
    values = np.asarray(counts, np.float64)
    if normalize:
        values = values / np.maximum(values.sum(axis=1, keepdims=True), 1)
    with create_figure("Predicted", "True", height=4.4 if len(labels) > 4 else 3.3) as (figure, axes):
        image = axes.imshow(
            values, cmap="Blues", vmin=0, vmax=1 if normalize else None, interpolation="none", aspect="auto"
        )
        set_category_ticks(axes.xaxis, labels, can_rotate=True)
        set_category_ticks(axes.yaxis, labels, can_rotate=False)
        if len(labels) > MAX_ANNOTATED_CLASS_COUNT:
            figure.colorbar(image, ticks=MaxNLocator(5), format=PercentFormatter(1) if normalize else None)
        else:
            _annotate_matrix(axes, values, normalize)
    return figure


def _annotate_matrix(axes: Axes, values: Any, is_fraction: bool) -> None:
    """Write each nonzero element of `values` on its square, in white where the square is dark."""
    number_format = ".0%" if is_fraction else ".0f"
    texts = {(row, column): format(values[row, column], number_format) for row, column in np.argwhere(values)}
    max_text_length = max(map(len, texts.values()), default=1)
    font_size = min(FONT_SIZE, 300 / len(values) / max_text_length)
    dark_threshold = 0.55 * (1 if is_fraction else values.max())
    for (row, column), text in texts.items():
        color = "white" if values[row, column] > dark_threshold else "black"
        axes.text(column, row, text, ha="center", va="center", color=color, size=font_size, in_layout=False)
