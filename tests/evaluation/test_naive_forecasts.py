"""The last-value and seasonal baselines of a forecast."""

import numpy as np
import pandas as pd
import pytest

import cuvee
from tests.support.commands import run_fit
from tests.support.models import make_regressor

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


def make_panel(rng, frequency, period_count, season_length):
    """Return one series per shop and aisle, each with its own mean and seasonal pattern, plus unit noise."""
    shop, aisle, step = np.indices((6, 5, period_count)).reshape(3, -1)
    means = rng.normal(100, 20, (6, 5))
    seasonal_effects = rng.normal(0, 30, (6, 5, season_length))
    y = means[shop, aisle] + seasonal_effects[shop, aisle, step % season_length] + rng.normal(size=len(step))
    times = step if frequency is None else pd.date_range("2019-01-04", periods=period_count, freq=frequency)[step]
    columns = {
        "when": times,
        "shop": shop,
        "aisle": np.array(list("abcde"))[aisle],
        "staff": rng.integers(9, size=len(y)),
        "y": y,
    }
    return pd.DataFrame(columns).sort_values("when", kind="stable")


def make_trend():
    return pd.DataFrame({"day": pd.date_range("2020-01-01", periods=200), "y": np.arange(200.0) ** 1.5})


@pytest.mark.parametrize(
    ("frequency", "period_count", "season_length", "method", "options"),
    [
        ("W", 130, 52, "the value a year earlier", ["--time=when"]),
        ("W", 130, 52, "the value a year earlier", []),
        ("MS", 70, 12, "the value a year earlier", ["--time=when", "--cv=2"]),
        (None, 150, 24, "the value 24 steps earlier", ["--time=when"]),
    ],
)
def test_seasonal_baseline_is_computed_per_series(frequency, period_count, season_length, method, options, seed, rng):
    table = make_panel(rng, frequency, period_count, season_length)

    # Two epochs are too few to learn each series' seasonal pattern.
    metrics, _ = run_fit(table, "--effort=fast", "--epochs=2", f"--seed={seed}", *options)

    naive = metrics["comparison"]["naive"]
    assert naive["rmse"]["value"] == pytest.approx(np.sqrt(2), rel=0.1)  # the difference of two unit noise terms
    assert naive["method"] == method
    assert "both" not in metrics["verdict"]
    assert f"does worse than repeating {method}" in metrics["verdict"]


@pytest.mark.parametrize(("row_count", "options"), [(200, []), (160, ["--test=test.csv"])])
def test_fit_takes_the_last_value_from_the_training_rows(row_count, options):
    table = make_trend()
    table[160:].to_csv("test.csv", index=False)

    metrics, _ = run_fit(table[:row_count], "--time=day", "--effort=fast", "--metric=mae", *options)

    naive = metrics["comparison"]["naive"]
    assert naive["mae"]["value"] == pytest.approx(table.y[160:].mean() - table.y[159])
    assert naive["is_from_training"]


def test_evaluate_takes_the_last_value_from_the_test_rows():
    table = make_trend()
    train = table[:160]
    test = table[160:]
    model = make_regressor(effort="fast").fit(train[["day"]], train.y, time=train.day.to_numpy())

    report = cuvee.evaluate(model, test[["day"]], test.y, metric="mae")

    assert report.metrics["comparison"]["naive"]["mae"]["value"] == pytest.approx(test.y.diff().mean(), rel=0.1)
    assert "over_time" in report.figures
    assert "which the model was not given" in report.to_html()
