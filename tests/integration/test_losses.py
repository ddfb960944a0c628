"""The losses for skewed, nonnegative targets, through the estimator, the command, the report and ONNX."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import mean_tweedie_deviance, root_mean_squared_log_error

import cuvee
from tests.support.commands import run_command, run_fit, save_for_commands
from tests.support.models import make_regressor, predict_with_onnx
from tests.support.training_problems import make_quadratic_problem

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

LOSSES_AND_METRICS = [
    pytest.param({"loss": "tweedie", "tweedie_power": 1.3}, "tweedie_deviance", id="tweedie"),
    pytest.param({"loss": "gamma"}, "gamma_deviance", id="gamma"),
    pytest.param({"loss": "squared_log_error"}, "rmsle", id="squared_log_error"),
]


def make_skewed_problem(rng, row_count, loss):
    """Return a feature, a target with the noise that `loss` assumes, and the predictions that minimize `loss`."""
    x = rng.normal(size=row_count)
    optimal_predictions = 5000 * np.exp(x / 2)
    noise_by_loss = {
        "tweedie": rng.poisson(0.5, row_count) * 2.0,
        "gamma": rng.gamma(2, 0.5, row_count),
        "squared_log_error": rng.lognormal(0, 0.5, row_count),
    }
    return x, optimal_predictions * noise_by_loss[loss], optimal_predictions


def format_flags(parameters):
    return [f"--{name.replace('_', '-')}={value}" for name, value in parameters.items()]


@pytest.mark.parametrize("row_count", [40, 40_000])
@pytest.mark.parametrize(("parameters", "metric"), LOSSES_AND_METRICS)
def test_fit_command_reports_the_metric_of_the_loss(row_count, parameters, metric):
    x, y, _ = make_skewed_problem(np.random.default_rng(0), row_count, parameters["loss"])
    metrics, _ = run_fit(pd.DataFrame({"x": x, "y": y}), "--effort=fast", *format_flags(parameters))
    assert metrics["metric"] == metric


@pytest.mark.parametrize(("row_count", "max_log_error"), [(40, 0.6), (40_000, 0.04)])
@pytest.mark.parametrize(("parameters", "metric"), LOSSES_AND_METRICS)
def test_predictions_and_metrics_are_in_the_target_units(row_count, max_log_error, parameters, metric, seed, rng):
    x, y, optimal_predictions = make_skewed_problem(rng, row_count, parameters["loss"])
    X = pl.DataFrame({"x": x})
    model = make_regressor(seed, effort="fast", **parameters).fit(X, y)
    save_for_commands(model)
    predictions = cuvee.load("m").predict(X)
    assert np.median(np.abs(np.log(predictions / optimal_predictions))) < max_log_error

    if metric == "rmsle":
        expected = root_mean_squared_log_error(y, predictions)
    else:
        expected = mean_tweedie_deviance(y, predictions, power=parameters.get("tweedie_power", 2))
    metrics = cuvee.evaluate(model, X, y).metrics
    assert metrics["test"][metric] == pytest.approx(expected)
    assert metrics["test"]["intervals"]["coverage"] > 0.8
    if row_count == 40_000:  # both the ensemble and the log-linear baseline are then almost optimal
        assert metrics["comparison"]["linear"][metric]["value"] == pytest.approx(expected, rel=0.01)

    model.to_onnx("model.onnx")
    np.testing.assert_allclose(predict_with_onnx("model.onnx", X[:40]), predictions[:40], rtol=1e-4)


@pytest.mark.parametrize(
    ("parameters", "min_target", "python_message", "command_message"),
    [
        (
            {"loss": "tweedie", "tweedie_power": 2.0},
            0,
            "tweedie_power=2.0 needs a pos",
            "--tweedie-power 2.0 needs a pos",
        ),
        ({"loss": "tweedie", "tweedie_power": 1.0}, -1, "tweedie_power=1.0 needs", "--tweedie-power 1.0 needs"),
        ({"loss": "gamma"}, 0, 'loss="gamma" needs a positive', "--loss gamma needs a positive"),
        ({"loss": "poisson"}, -1, 'loss="poisson" needs', "--loss poisson needs"),
        ({"tweedie_power": 2.0}, 1, 'Set loss="tweedie" too', "Set --loss tweedie too"),
    ],
)
def test_loss_error_names_the_option_as_the_caller_spells_it(parameters, min_target, python_message, command_message):
    X, y = make_quadratic_problem(seed=0)
    shifted_y = y - y.min() + min_target
    with pytest.raises(cuvee.CuveeError, match=python_message) as error:
        make_regressor(effort="fast", **parameters).fit(X, shifted_y)
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)

    pl.DataFrame({"x": X[:, 0], "y": shifted_y}).write_csv("train.csv")
    result = run_command("fit", "train.csv", "--target", "y", "--test", "train.csv", *format_flags(parameters))
    assert result.returncode == 2
    assert command_message in result.stderr
