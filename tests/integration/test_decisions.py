"""The positive class, the decision threshold and misclassification costs, from the estimator to the ONNX graph."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from tests.support.commands import run_command, run_fit, run_predict, save_for_commands
from tests.support.evaluation_data import make_loans
from tests.support.models import make_classifier

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.mark.parametrize(
    ("majority", "minority", "positive"),
    [
        ("good", "bad", "bad"),
        ("a", "b", "b"),
        (1, 0, 1),
        (1, -1, 1),
        (True, False, True),
        ("Yes", "No", "Yes"),
        ("Y", "N", "Y"),
        ("yes", "unknown", "yes"),
        (1, 2, 2),
        (2, 1, 1),
    ],
)
def test_positive_class_is_inferred_and_can_be_overridden(majority, minority, positive):
    x = np.random.default_rng(0).normal(size=40)
    table = pd.DataFrame({"x": x, "y": [majority, majority, majority, minority] * 10})

    model = make_classifier(effort="fast").fit(table[["x"]], table.y)
    assert model.positive_ == positive
    assert pickle.loads(pickle.dumps(model)).positive_ == positive
    assert cuvee.evaluate(model, table[:3], table.y[:3]).metrics["test"]["positive"] == positive

    metrics, output = run_fit(table, "--effort=fast")
    assert metrics["test"]["positive"] == positive
    assert f"y is {positive!r}" in output

    negative = minority if positive == majority else majority
    assert make_classifier(effort="fast", positive=negative).fit(table[["x"]], table.y).positive_ == negative


def predict_labels_with_onnx(model, table):
    model.to_onnx("model.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession("model.onnx")
    inputs = {graph_input.name: table[graph_input.name].to_numpy() for graph_input in session.get_inputs()}
    return session.run(None, inputs)[0]


@pytest.mark.parametrize("row_count", [40, 40_000])
@pytest.mark.parametrize(
    ("parameters", "flag"),
    [({"threshold": 0.2}, "--threshold=0.2"), ({"costs": {"false_negative": 4, "false_positive": 1}}, "--costs=1,4")],
)
def test_threshold_is_saved_applied_and_exported(row_count, parameters, flag):
    X, y = make_loans(np.random.default_rng(0), row_count)
    grid = pd.DataFrame({"rate": np.linspace(-3, 3, 41), "region": "N"})

    metrics, _ = run_fit(X.assign(y=y), "--effort=fast", "--positive=bad", flag)
    assert metrics["decisions"]["threshold"] == metrics["test"]["threshold"] == pytest.approx(0.2)
    command_model = cuvee.load("m")
    python_model = make_classifier(effort="fast", positive="bad", **parameters).fit(pl.DataFrame(X.to_dict("list")), y)

    for model in (command_model, python_model):
        probabilities = model.predict_proba(grid)[:, 0]
        assert ((probabilities > 0.2) & (probabilities < 0.5)).any(), "no row depends on the threshold"
        expected = np.where(probabilities >= 0.2, "bad", "good").tolist()
        assert model.threshold_ == pytest.approx(0.2)
        assert model.predict(grid).tolist() == expected
        assert predict_labels_with_onnx(model, grid).tolist() == expected
        save_for_commands(model)
        predictions, _ = run_predict(grid)
        assert predictions.prediction.tolist() == expected
        predictions, _ = run_predict(grid, "--threshold=0")
        assert set(predictions.prediction) == {"bad"}


def test_cost_threshold_compensates_for_class_weights(seed, rng):
    X, y = make_loans(rng, 20_000)
    parameters = {"effort": "fast", "costs": {"false_positive": 1, "false_negative": 4}}

    unweighted = make_classifier(seed, **parameters).fit(X, y)
    weighted = make_classifier(seed, class_weight="balanced", **parameters).fit(X, y)

    assert np.mean(unweighted.predict(X) == weighted.predict(X)) > 0.97


@pytest.mark.parametrize(
    ("parameters", "target", "message"),
    [
        ({"threshold": 0.2, "costs": (1, 2)}, "y", "costs.*threshold|threshold.*costs"),
        ({"threshold": 20}, "y", "from 0 to 1"),
        ({"costs": {"fp": 1, "fn": 2}}, "y", "false_negative"),
        ({"costs": (1, -1)}, "y", "two positive numbers"),
        ({"positive": "ugly"}, "y", "no class 'ugly'"),
        ({"positive": "N"}, "region", "two classes"),
        ({"threshold": 0.2}, "region", "two classes"),
    ],
)
def test_invalid_decision_parameters_are_rejected(parameters, target, message):
    X, y = make_loans(np.random.default_rng(0), 60)
    targets = {"y": y, "region": X.region}
    with pytest.raises(cuvee.CuveeError, match=message):
        make_classifier(**parameters).fit(X, targets[target])


@pytest.mark.parametrize(
    ("flag", "message"), [("--costs=1,2", "the task is regression"), ("--by=regio", "--by: there is no column 'regio'")]
)
def test_invalid_decision_flags_are_rejected(flag, message):
    X, _ = make_loans(np.random.default_rng(0), 60)
    X.to_csv("train.csv", index=False)

    result = run_command("fit", "train.csv", "--target=rate", flag)

    assert result.returncode == 2
    assert message in result.stderr
