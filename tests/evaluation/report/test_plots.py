"""The axes of the report's plots."""

import warnings

import numpy as np
import pytest

from cuvee.evaluation.report import plots
from cuvee.evaluation.report.figures import to_svg
from tests.support.evaluation_data import fit_and_evaluate
from tests.support.models import make_regressor


@pytest.mark.parametrize(
    ("make_target", "expected_scale"),
    [(lambda x: np.exp(5 + x), "log"), (lambda x: 50 + x, "linear")],
    ids=["skewed", "symmetric"],
)
def test_axes_are_logarithmic_only_for_a_skewed_target(make_target, expected_scale, seed, rng):
    X = rng.normal(size=(900, 2))

    report = fit_and_evaluate(make_regressor(seed, effort="fast"), X, make_target(X[:, 0]), train_row_count=600)

    figures = report.figures
    assert figures["predicted_against_true"].axes[0].get_xscale() == expected_scale
    assert figures["target"].axes[0].get_xscale() == expected_scale


def test_date_axis_of_any_range_renders_without_warnings():
    start_time = np.datetime64("1990-03-07", "s")
    with warnings.catch_warnings(action="error"):
        for range_seconds in np.geomspace(1, 1e10, 45):
            dates = start_time + np.linspace(0, range_seconds, 5).astype(int)
            assert "<svg" in to_svg(plots.plot_lines(dates, {"": range(5)}, "", ""))
