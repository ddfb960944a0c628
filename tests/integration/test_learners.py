"""Learners and engineered features, through the commands, the report and ONNX."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from tests.support.commands import run_fit, run_predict, save_for_commands
from tests.support.models import make_regressor, predict_with_onnx
from tests.support.training_problems import make_odometer_problem

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

PRINT_MODULES_AFTER_PREDICT = """
import sys
from cuvee.cli.app import main

try:
    main(["predict", "m", "new.csv", "--out", "predictions.csv"])
finally:
    print(*sys.modules)
"""


def make_engineered_feature_problem(rng, row_count):
    """Return a table, and a target that depends on a ratio, a date difference and a category interaction."""
    opened = np.datetime64("2020-01-01") + rng.integers(900, size=row_count)
    rooms = np.exp(rng.normal(3, 2, row_count))
    day_counts = rng.integers(40, size=row_count)
    town_codes = rng.integers(20, size=row_count)
    trade_codes = rng.integers(20, size=row_count)
    ratios = rng.uniform(1, 2, row_count)
    staff = rooms * ratios
    rooms[::97] = np.nan
    staff[::89] = 0
    table = pl.DataFrame(
        {
            "rooms": rooms,
            "opened": opened,
            "closed": opened + day_counts,
            "town": [f"town {code}" for code in town_codes],
            "trade": [f"trade {code}" for code in trade_codes],
            "staff": staff,
        }
    )
    signal = np.sin(6 * ratios) + np.sin(day_counts / 5) + np.sin(town_codes * 977.0 * (trade_codes + 13.0))
    return table, signal + rng.normal(0, 0.2, row_count)


@pytest.fixture(scope="module")
def engineered_fit(seed):
    """A fitted model, and test features and targets."""
    rng = np.random.default_rng(seed)
    model = make_regressor(seed).fit(*make_engineered_feature_problem(rng, 5000))
    return model, *make_engineered_feature_problem(rng, 1000)


def test_fit_command_accepts_a_precision():
    X, y = make_odometer_problem(np.random.default_rng(0), 40)
    run_fit(pd.DataFrame(X).assign(y=y), "--precision", "bfloat16")
    assert cuvee.load("m").precision == "bfloat16"


def test_fit_command_accepts_learners_and_reports_their_weights(seed, rng):
    X, y = make_odometer_problem(rng, 200)
    metrics, _ = run_fit(pd.DataFrame(X).assign(y=y), "--learners", "ridge", "trees", "--seed", seed)
    assert metrics["members"]["ridge"] > 0.9
    assert "network" not in metrics["members"]


def test_engineered_features_are_selected_and_reported(engineered_fit):
    model, X_test, y_test = engineered_fit
    assert model.score(X_test, y_test) > 0.85

    report = cuvee.evaluate(model, X_test.to_pandas(), y_test)
    reported_terms = [set(feature["column"].split()) for feature in report.metrics["derived"]]
    for name in ("rooms / staff", "opened - closed", "town with trade"):
        assert set(name.split()) in reported_terms  # in either order of the operands
    assert "combinations of columns" in report.summary


def test_engineered_features_agree_in_onnx_the_command_and_a_single_row(engineered_fit):
    model, X_test, _ = engineered_fit
    expected = model.predict(X_test)
    model.to_onnx("model.onnx")
    assert predict_with_onnx("model.onnx", X_test) == pytest.approx(expected, abs=1e-3)

    save_for_commands(model)
    output, _ = run_predict(X_test.to_pandas())
    assert output["prediction"].to_numpy() == pytest.approx(expected, abs=1e-5)
    assert model.predict(X_test.to_dicts()[:1]) == pytest.approx(expected[:1], abs=1e-6)


def test_predict_command_imports_no_training_library_for_engineered_features():
    X, y = make_engineered_feature_problem(np.random.default_rng(0), 5000)
    model = make_regressor(epochs=2).fit(X, y)
    assert any(feature.column is None for feature in model.ensemble_.encoder.features)
    save_for_commands(model)
    X.write_csv("new.csv")
    modules = subprocess.check_output([sys.executable, "-c", PRINT_MODULES_AFTER_PREDICT], text=True).split()
    assert "cuvee" in modules
    assert not {"sklearn", "lightgbm"} & set(modules)
