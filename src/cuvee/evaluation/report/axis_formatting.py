"""Legends, scales and tick labels for the report's plots. `axis_names` is "x", "y", "xy" or "" for neither."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from cuvee.evaluation.formatting import truncate_label
from cuvee.evaluation.report.figures import FONT_SIZE, GRAY
from cuvee.utils.arrays import Float64Array

# Widths in characters.
_LEGEND_WIDTH = 42
_LEGEND_HANDLE_WIDTH = 6
_ROW_LABEL_WIDTH = 38
_TICK_LABEL_WIDTH = 12
_AXIS_WIDTH = 36

_AXIS_LENGTH = 210  # in points
_LEGEND_COLUMN_COUNT = 2
_MAGNITUDE_SUFFIXES = ((1e9, "B"), (1e6, "M"), (1e3, "k"))


def add_legend(axes: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Add a legend above the right edge of `axes`."""
    width = _LEGEND_WIDTH // min(len(names), _LEGEND_COLUMN_COUNT) - _LEGEND_HANDLE_WIDTH
    # The space keeps matplotlib from hiding a label that starts with an underscore.
    labels = [" " + truncate_label(name, width) for name in names]
    axes.legend(
        handles, labels, loc="lower right", bbox_to_anchor=(1, 1), ncols=_LEGEND_COLUMN_COUNT, borderaxespad=0.1
    )


def set_percent_format(axes: Axes, axis_names: str) -> None:
    """Label the fractions on `axis_names` as percentages."""
    for name in axis_names:
        getattr(axes, f"{name}axis").set_major_formatter(FuncFormatter(lambda fraction, _: f"{100 * fraction:.4g}%"))


def set_log_scale(axes: Axes, axis_names: str) -> None:
    """Make `axis_names` logarithmic. The ticks depend on the data range, so the data must already be plotted."""
    for name in axis_names:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        axis.set_major_locator(LogLocator(subs=_select_tick_mantissas(*axis.get_view_interval()), numticks=7))
        # Matplotlib's default labels are math text, which the plot style disables.
        formatter = FuncFormatter(lambda value, _: _format_magnitude(value))
        axis.set(minor_locator=NullLocator(), major_formatter=formatter)


def _select_tick_mantissas(lower: float, upper: float) -> tuple[int, ...]:
    """Return the ticks within each decade. A wider range gets fewer."""
    if upper > 300 * lower:
        return (1,)
    if upper > 20 * lower:
        return (1, 3)
    return (1, 2, 5)


def _format_magnitude(value: float) -> str:
    """Format a positive `value` compactly, as in "20k"."""
    if value >= 1e12:
        return f"{value:.0e}"
    for magnitude, suffix in _MAGNITUDE_SUFFIXES:
        if value >= magnitude:
            return f"{value / magnitude:g}{suffix}"
    return f"{value:g}"


def add_row_labels(axes: Axes, names: Sequence[Any], annotations: Sequence[str]) -> Float64Array:
    """Write a name and an annotation above each row of a horizontal plot, and return the rows' y coordinates.

    A long name has more room there than as a tick label.
    """
    text_options: Any = {"transform": axes.get_yaxis_transform(), "in_layout": False, "va": "bottom"}
    for index, (name, annotation) in enumerate(zip(names, annotations, strict=True)):
        axes.text(0, index, truncate_label(name, _ROW_LABEL_WIDTH), **text_options)
        axes.text(1, index, annotation, ha="right", color=GRAY, **text_options)
    axes.set(ylim=(len(names) - 0.45, -0.55), yticks=[])
    axes.spines["left"].set_visible(False)
    return np.arange(len(names), dtype=np.float64) + 0.23


def set_category_ticks(axis: Any, labels: Sequence[Any], can_rotate: bool, positions: Sequence[int] = ()) -> None:
    """Put `labels` at `positions`, by default 0, 1, 2, ..., and shrink or rotate them to fit."""
    names = [truncate_label(label, _TICK_LABEL_WIDTH) for label in labels]
    is_rotated = can_rotate and max(map(len, names)) * len(names) > _AXIS_WIDTH
    font_size = min(FONT_SIZE, _AXIS_LENGTH / len(names))
    axis.set_ticks(positions or range(len(names)), names, rotation=90 if is_rotated else 0, size=font_size)
