"""Detecting a count target, and fitting it by Poisson regression."""

import re

import numpy as np
import pandas as pd
import pytest

import cuvee
from cuvee.workflow.count_targets import is_count_target
from tests.support.commands import run_fit, run_predict


@pytest.mark.usefixtures("in_temporary_directory")
@pytest.mark.parametrize("row_count", [40, 5000])
def test_count_target_gets_a_poisson_regression_that_preserves_the_total(row_count, seed, rng):
    x = rng.normal(size=row_count)
    table = pd.DataFrame({"x": x, "y": rng.poisson((0.15 + 30 / row_count) * np.exp(0.6 * x))})

    metrics, output = run_fit(table, f"--seed={seed}")

    assert metrics["metric"] == "poisson_deviance"
    assert "the target is a count" in output
    predictions, _ = run_predict(table)
    assert predictions.prediction.sum() == pytest.approx(table.y.sum(), rel=0.1)
    if row_count >= 100:
        assert re.search("beats (both )?a constant", metrics["verdict"])

    metrics, _ = run_fit(table, "--effort=fast", "--task=classification")
    assert metrics["task"] == "classification"
    metrics, _ = run_fit(table, "--effort=fast", "--loss=squared_error")
    assert metrics["metric"] == "rmse"


@pytest.mark.parametrize(
    ("name", "draw_values", "expected"),
    [
        pytest.param("y", lambda rng: rng.poisson(0.1, 9000), True, id="rare_events"),
        pytest.param("y", lambda rng: rng.poisson(3, 500), True, id="poisson"),
        pytest.param("y", lambda rng: rng.negative_binomial(1, 0.02, 500), True, id="overdispersed"),
        pytest.param("numVisits", lambda rng: rng.poisson(60, 500), True, id="count_name"),
        pytest.param("y", lambda rng: rng.integers(10, size=500), False, id="uniform"),
        pytest.param("y", lambda rng: rng.choice(5, 500, p=[0.5, 0.2, 0.15, 0.1, 0.05]), False, id="heavy_tail"),
        pytest.param("y", lambda rng: rng.choice(5, 900, p=[0.5, 0.1, 0.3, 0.09, 0.01]), False, id="bimodal"),
        pytest.param("risk_class", lambda rng: rng.poisson(0.5, 500), False, id="class_name"),
        pytest.param("y", lambda rng: rng.lognormal(12, 1, 500).round(), False, id="amounts"),
        pytest.param("claims", lambda rng: rng.integers(2, size=500), False, id="binary"),
    ],
)
def test_counts_are_distinguished_from_other_integers(name, draw_values, expected, rng):
    assert is_count_target(name, draw_values(rng)) == expected


@pytest.mark.parametrize("offset", [0, 3])
def test_wine_grades_are_not_counts(offset):
    grades = np.asarray(cuvee.datasets.load_wine_quality().target)
    assert not is_count_target("y", grades - offset)
