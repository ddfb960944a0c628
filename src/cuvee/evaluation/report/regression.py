"""The report's section on a regressor's errors."""

from functools import partial
from typing import Any

import numpy as np

from cuvee.evaluation.formatting import format_value
from cuvee.evaluation.metrics import (
    compute_calibration_curve,
    compute_fractions_within_margins,
    compute_interval_metrics,
    compute_regression_metrics,
    select_error_margins,
)
from cuvee.evaluation.predictions import PredictionRows
from cuvee.evaluation.report import plots
from cuvee.evaluation.report.document import Section
from cuvee.utils.arrays import Float64Array

MAX_PLOTTED_TARGET_COUNT = 4
_SCORE_TITLES = {"mse": "MSE", "rmse": "RMSE", "mae": "MAE", "r2": "R²", "correlation": "Correlation"}
_MARGIN_CURVE_POINT_COUNT = 40
_MARGIN_CURVE_QUANTILE = 0.95  # of the absolute errors, at which the curve ends

_MIN_SKEWED_ROW_COUNT = 10
_MIN_POSITIVE_FRACTION = 0.97
_MIN_QUANTILE_RATIO = 8  # of the 95th percentile to the 5th
_MIN_TAIL_RATIO = 2.5  # of the upper tail's distance from the median to the lower tail's
_MIN_ZERO_FRACTION = 0.4


def is_skewed(values: Float64Array) -> bool:
    """Return whether `values` are positive and right-skewed, as prices are, and so need a logarithmic axis."""
    if len(values) < _MIN_SKEWED_ROW_COUNT or np.mean(values > 0) < _MIN_POSITIVE_FRACTION:
        return False
    lower, median, upper = np.quantile(values, [0.05, 0.5, 0.95])
    return bool(upper > _MIN_QUANTILE_RATIO * lower and upper - median > _MIN_TAIL_RATIO * (median - lower))


def is_zero_inflated(values: Float64Array) -> bool:
    """Return whether `values` are non-negative and often zero, like insurance claims, so that every error is large."""
    return bool(values.min() == 0 < values.max() and np.mean(values == 0) > _MIN_ZERO_FRACTION)


def score_regression(rows: PredictionRows, target_names: list[str]) -> tuple[dict[str, Any], Section]:
    """Return `test` of metrics.json, and the section that displays it."""
    scores = compute_regression_metrics(rows.y_true, rows.y_pred, rows.weights)
    margins = select_error_margins(scores["mae"])
    fractions = compute_fractions_within_margins(rows.y_true, rows.y_pred, rows.weights, margins)
    scores["within_margin"] = {f"{margin:g}": fraction for margin, fraction in zip(margins, fractions, strict=True)}
    max_margin = float(np.quantile(np.abs(rows.y_pred - rows.y_true), _MARGIN_CURVE_QUANTILE)) or 1
    curve_margins = np.linspace(0, max_margin, _MARGIN_CURVE_POINT_COUNT).tolist()
    scores["margin_curve"] = {
        "margins": curve_margins,
        "shares": compute_fractions_within_margins(rows.y_true, rows.y_pred, rows.weights, curve_margins),
    }
    if len(target_names) > 1:
        scores["targets"] = {
            name: compute_regression_metrics(rows.y_true[:, index], rows.y_pred[:, index], rows.weights)
            for index, name in enumerate(target_names)
        }
    if rows.intervals.size:
        scores["intervals"] = compute_interval_metrics(rows.y_true, rows.intervals, rows.weights)
    return scores, _build_error_section(scores, rows, target_names, margins)


def _build_error_section(
    scores: dict[str, Any], rows: PredictionRows, target_names: list[str], margins: list[float]
) -> Section:
    introduction = (
        "R² is the share of the target's variance that the model explains."
        " 1 is perfect, and 0 is no better than the mean."
    )
    section = Section("Errors", [introduction])
    if intervals := scores.get("intervals"):
        section.paragraphs.append(
            f"The {intervals['promised']:.0%} prediction intervals hold {intervals['coverage']:.1%} of the true"
            f" values, and are {format_value(intervals['mean_width'])} wide on average."
        )
    scores_by_target = scores["targets"] | {"(all)": scores} if "targets" in scores else {target_names[0]: scores}
    table_rows = [
        [name, *(format_value(target_scores[key]) for key in _SCORE_TITLES)]
        for name, target_scores in scores_by_target.items()
    ]
    section.add_table(["Target", *_SCORE_TITLES.values()], table_rows)
    percentages = [format_value(fraction, is_fraction=True) for fraction in scores["within_margin"].values()]
    section.add_table(["Within", *(f"±{format_value(margin)}" for margin in margins)], [["Predictions", *percentages]])

    for index, name in enumerate(target_names[:MAX_PLOTTED_TARGET_COUNT]):
        plot_target_name = name if len(target_names) > 1 else None
        _add_target_plots(section, rows.y_true[:, index], rows.y_pred[:, index], rows.weights, plot_target_name)
    curve = scores["margin_curve"]
    draw = partial(plots.plot_lines, curve["margins"], {"": curve["shares"]}, "Margin", "Predictions", percent_axes="y")
    caption = "The share of predictions that miss by no more than this."
    section.add_plot("within_margin", "Accuracy within a margin", caption, draw)
    return section


def _add_target_plots(
    section: Section, y_true: Float64Array, y_pred: Float64Array, weights: Float64Array, target_name: str | None
) -> None:
    """Plot one target's predictions and residuals. `target_name`, unless None, is appended to names and titles."""
    name_suffix = "" if target_name is None else f"_{target_name}"
    title_suffix = "" if target_name is None else f": {target_name}"
    log_axes = "xy" if is_skewed(y_true) else ""

    if is_zero_inflated(y_true):
        curve = compute_calibration_curve(y_pred, y_true, weights)
        series = {"": curve["observed"]}
        caption = "In equal groups of rows, by prediction. Honest ones lie on the dotted line."
        draw = partial(
            plots.plot_lines, curve["predicted"], series, "Mean prediction", "Mean true value", show_diagonal=True
        )
    else:
        caption = "A perfect model's points lie on the dotted line."
        draw = partial(plots.plot_scatter, y_true, y_pred, "True", "Predicted", reference_y=None, log_axes=log_axes)
    section.add_plot(f"predicted_against_true{name_suffix}", f"Predicted against true{title_suffix}", caption, draw)

    if log_axes:
        ratios = y_true / np.where(y_pred > 0, y_pred, np.nan)
        draw = partial(
            plots.plot_scatter, y_pred, ratios, "Predicted", "True over predicted", reference_y=1, log_axes=log_axes
        )
    else:
        draw = partial(plots.plot_scatter, y_pred, y_true - y_pred, "Predicted", "True minus predicted", reference_y=0)
    caption = "A curve or a fan shows where the model is biased or less sure."
    section.add_plot(f"residuals{name_suffix}", f"Residuals{title_suffix}", caption, draw)
