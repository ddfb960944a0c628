"""Model files and pickles of released formats predict what they did when they were written."""

import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cuvee
from tests.support.commands import run_command
from tests.support.saved_models import collect_predictions

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "saved"
ROWS_PATH = EXAMPLES_DIRECTORY / "rows.csv"
FORMAT_1_REGRESSOR_PATH = EXAMPLES_DIRECTORY / "format-1-regression.cuvee"


def list_examples(pattern):
    paths = sorted(EXAMPLES_DIRECTORY.glob(pattern))
    assert paths, f"no file in {EXAMPLES_DIRECTORY} matches {pattern!r}"
    return [pytest.param(path, id=path.name) for path in paths]


def read_expected_results(example_path):
    return json.loads(example_path.with_suffix(".json").read_text())


def read_format_1_rows(model):
    """Return the input of a format 1 example, whose JSON file has no rows."""
    rows = cuvee.read_table(ROWS_PATH)
    if hasattr(model, "feature_names_in_"):
        return rows[list(model.feature_names_in_)]
    return rows["area", "staff"].to_numpy()


def assert_predictions_match(model, X, expected_by_method):
    for method_name, expected in expected_by_method.items():
        if method_name == "predict" and hasattr(model, "classes_"):
            assert model.predict(X).tolist() == expected
        elif method_name == "explain":
            np.testing.assert_allclose(model.explain(X).values, expected, rtol=1e-3, atol=1e-3)
        else:
            np.testing.assert_allclose(getattr(model, method_name)(X), expected, rtol=1e-4)


def assert_command_results_match(model_path, expected):
    """Run predict and evaluate on a file with ambiguous dates, a missing marker, percentages and row weights."""
    table_path = EXAMPLES_DIRECTORY / "spelt.csv"

    assert run_command("predict", model_path, table_path, "--threshold", 0.3, "--out", "p.csv").returncode == 0
    predictions = pl.read_csv("p.csv")
    assert predictions["prediction"].to_list() == expected["command"]["prediction"]
    np.testing.assert_allclose(predictions["probability_no"], expected["command"]["probability_no"], rtol=1e-4)

    assert run_command("evaluate", model_path, table_path, "--out", "report").returncode == 0
    metrics = json.loads(Path("report/metrics.json").read_text())
    assert metrics["test"]["log_loss"] == pytest.approx(expected["log_loss"], rel=1e-4)


@pytest.mark.parametrize("is_resaved", [False, True])
@pytest.mark.parametrize("example_path", list_examples("*.cuvee"))
def test_saved_example_reproduces_its_predictions(example_path, is_resaved):
    expected = read_expected_results(example_path)
    model_path = example_path
    if is_resaved:
        model_path = "resaved.cuvee"
        cuvee.load(example_path).save(model_path)

    model = cuvee.load(model_path)

    assert [trial.share for trial in model.trials_] == expected.pop("shares", [])
    if "command" in expected:
        assert_command_results_match(model_path, expected)
    else:
        X = expected.pop("rows") if "rows" in expected else read_format_1_rows(model)
        assert_predictions_match(model, X, expected)


@pytest.mark.parametrize("example_path", list_examples("*.pickle"))
def test_pickled_example_reproduces_its_predictions(example_path):
    expected = read_expected_results(example_path)
    del expected["shares"]
    X = expected.pop("rows")

    model = pickle.loads(example_path.read_bytes())

    assert_predictions_match(model, X, expected)


def test_pickle_state_of_format_1_is_migrated():
    model = cuvee.CuveeRegressor.__new__(cuvee.CuveeRegressor)

    model.__setstate__({"effort": "fast", "_model_file": FORMAT_1_REGRESSOR_PATH.read_bytes()})

    rows = cuvee.read_table(ROWS_PATH)
    assert collect_predictions(model, rows) == collect_predictions(cuvee.load(FORMAT_1_REGRESSOR_PATH), rows)
    assert model.get_params()["categorical"] is None


def test_format_1_model_supports_explain_but_not_drift():
    model = cuvee.load(FORMAT_1_REGRESSOR_PATH)
    rows = cuvee.read_table(ROWS_PATH)

    explanation = model.explain(rows)

    np.testing.assert_allclose(explanation.base_values + explanation.values.sum(axis=1), model.predict(rows))
    assert run_command("drift", FORMAT_1_REGRESSOR_PATH, ROWS_PATH).returncode == 2


def test_released_pickle_of_a_plain_network_continues_training():
    expected = json.loads((EXAMPLES_DIRECTORY / "format-2-plain.json").read_text())
    model = pickle.loads((EXAMPLES_DIRECTORY / "format-2-plain.pickle").read_bytes())
    X = np.array(expected["rows"])
    probabilities = model.predict_proba(X)
    seen_row_count = model.t_

    model.partial_fit(X, expected["predict"])

    assert model.t_ == seen_row_count + len(X)
    assert 0 < np.abs(model.predict_proba(X) - probabilities).max() < 0.5
