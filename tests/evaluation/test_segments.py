"""Scores by segment, and the flag on a segment that is significantly worse."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from tests.support.commands import run_fit
from tests.support.models import make_regressor

NOISY_REGION = "<W>"  # also checks HTML escaping


def make_regions(rng):
    """Return the columns of 4,000 rows. The noise has a standard deviation of 2 in `NOISY_REGION` and 1 elsewhere."""
    x = rng.normal(size=4000)
    region = rng.choice(["N", "S", "E", NOISY_REGION], 4000)
    y = x + rng.normal(size=4000) * np.where(region == NOISY_REGION, 2, 1)
    return x, region, y


def get_worse_segments(metrics):
    return [segment for segment in metrics["segments"] if segment["is_worse"]]


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def test_evaluate_flags_only_the_noisy_segment(make_frame, seed, rng):
    x, region, y = make_regions(rng)
    model = make_regressor(seed, effort="fast").fit(make_frame({"x": x[:2000]}), y[:2000])
    X_test = make_frame({"x": x, "region": region})[2000:]
    y_test = y[2000:]
    is_noisy = region[2000:] == NOISY_REGION
    noise_rmse = np.sqrt(np.mean((y_test - x[2000:])[is_noisy] ** 2))

    for by in ("region", X_test["region"]):
        report = cuvee.evaluate(model, X_test, y_test, by=by)

        (segment,) = get_worse_segments(report.metrics)
        assert segment["column"] == "region"
        assert segment["segment"] == NOISY_REGION
        assert segment["rows"] == is_noisy.sum()
        assert segment["interval"][0] < noise_rmse < segment["interval"][1]
        assert f"clearly worse where region is '{NOISY_REGION}'" in report.summary
        assert NOISY_REGION not in report.to_html()

    random_segment_metrics = cuvee.evaluate(model, X_test, y_test, by=rng.integers(50, size=2000)).metrics
    assert len(random_segment_metrics["segments"]) == 50
    assert get_worse_segments(random_segment_metrics) == []


@pytest.mark.usefixtures("in_temporary_directory")
def test_fit_command_flags_only_the_noisy_segment(seed, rng):
    x, region, y = make_regions(rng)
    table = pd.DataFrame({"x": x, "region": region, "y": y})

    metrics, _ = run_fit(table, "--effort=fast", f"--seed={seed}", "--by", "region", "x")

    assert [segment["segment"] for segment in get_worse_segments(metrics)] == [NOISY_REGION]
    assert len(metrics["segments"]) == 9
