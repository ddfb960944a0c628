"""The types of features, targets and row metadata, from parsing through to a fitted model."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cuvee
from tests.support.coercion import LONG_INTEGERS
from tests.support.commands import run_command, run_fit, run_predict, save_for_commands
from tests.support.models import make_classifier, make_regressor

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

ORDER = ["low", "mid", "high"]
ORDERED_TARGET_FACTORIES = {
    "pandas categorical": lambda y: pd.Categorical(y, [*ORDER, "unused"], ordered=True),
    "pandas dataframe": lambda y: pd.DataFrame({"y": pd.Categorical(y, ORDER, ordered=True)}),
    "polars enum": lambda y: pl.Series(y, dtype=pl.Enum(ORDER)),
    "Arrow dictionary": lambda y: pa.chunked_array([pa.array(pd.Categorical(y, ORDER, ordered=True))]),
}


@pytest.mark.parametrize("dtype", [int, str])
def test_integer_codes_are_also_encoded_as_categories(dtype, rng, seed):
    codes = rng.integers(400, size=4000)
    y = rng.normal(size=400)[codes]
    X = pl.DataFrame({"shop": codes.astype(dtype), "x": rng.normal(size=4000)})
    model = make_regressor(seed, effort="fast").fit(X[:3000], y[:3000])
    save_for_commands(model)
    assert cuvee.load("m").score(X[3000:], y[3000:]) > 0.85

    smooth_model = make_regressor(seed, effort="fast").fit(X, np.sin(codes / 30))
    assert not smooth_model.ensemble_.encoder.category_encoders

    model.to_onnx("m.onnx")
    inputs = {"shop": np.array([0, 7, 399, 400, 7.5, -1e20, np.nan]), "x": np.zeros(7)}
    (onnx_predictions,) = pytest.importorskip("onnxruntime").InferenceSession("m.onnx").run(None, inputs)
    np.testing.assert_allclose(onnx_predictions, model.predict(inputs), atol=1e-4)


def test_repeated_nanosecond_timestamps_are_valid_times():
    X = np.random.default_rng(0).normal(size=(90, 2))
    steps = np.arange(90) // 3
    nanoseconds = 1_700_000_000_123_456_789 + 10**12 * steps
    nanosecond_model = make_regressor(effort="fast").fit(X, X[:, 0], time=nanoseconds)
    step_model = make_regressor(effort="fast").fit(X, X[:, 0], time=steps)
    assert nanosecond_model.history_ == step_model.history_


def test_long_integers_are_distinct_groups(rng, seed):
    X = rng.normal(size=(300, 2))
    groups = 1234567890123456700 + np.arange(300) // 30  # equal after conversion to float64
    model = make_regressor(seed, effort="fast").fit(X, X[:, 0], groups=groups)
    assert model.score(X, X[:, 0]) > 0.9


@pytest.mark.parametrize("target_type", ORDERED_TARGET_FACTORIES)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
def test_ordered_dtype_defines_the_order_of_the_classes(target_type):
    X = np.random.default_rng(0).normal(size=(30, 1))
    y = ORDERED_TARGET_FACTORIES[target_type](ORDER * 10)
    target_spec = make_classifier(effort="fast", ordinal=True).fit(X, y).ensemble_.target_spec
    assert target_spec.labels[target_spec.ordinal_indices].tolist() == ORDER


def test_ordered_dtype_is_equivalent_to_an_explicit_order():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=300)})
    y = pd.Series(pd.qcut(X.a + rng.normal(size=300), 3, labels=ORDER))
    implicit_model = make_classifier(ordinal=True).fit(X, y)
    explicit_model = make_classifier(ordinal=ORDER).fit(X, y)
    np.testing.assert_allclose(implicit_model.predict_proba(X), explicit_model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    "labels", [["NA", "EU"], ["007", "010"], [True, False], [3, 10], [int(text) for text in LONG_INTEGERS]]
)
def test_evaluate_recognizes_the_classes_of_the_model_in_a_file(labels, rng, seed):
    y = np.resize(labels, 60)
    X = pd.DataFrame({"x": np.resize(range(len(labels)), 60) + rng.normal(size=60) / 99})
    model = make_classifier(seed, effort="fast").fit(X, y)
    save_for_commands(model)
    X.assign(y=y).to_csv("new.csv", index=False)

    assert "scores below" in run_command("evaluate", "m", "new.csv").stdout
    assert json.loads(Path("cuvee-evaluation/metrics.json").read_text())["test"]["accuracy"] == 1

    y_from_pandas = pd.read_csv("new.csv", keep_default_na=False).y
    assert cuvee.evaluate(model, X, y_from_pandas).metrics["test"]["accuracy"] == 1


def test_target_of_formatted_strings_is_parsed_as_numbers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2))
    y = rng.integers(1, 9000, 40)
    formatted_y = pd.Series([f"${value:,}" for value in y])

    model = make_regressor(effort="fast").fit(X, formatted_y)

    np.testing.assert_array_equal(model.predict(X), make_regressor(effort="fast").fit(X, y).predict(X))
    assert cuvee.evaluate(model, X, formatted_y).metrics["test"]["r2"] == pytest.approx(model.score(X, y))


@pytest.mark.parametrize("parameter", ["y", "sample_weight"])
def test_masked_target_or_weight_is_rejected(parameter):
    arguments = {"y": [1, 2, 3]} | {parameter: np.ma.array([1.0, 2, 3], mask=[0, 1, 0])}
    with pytest.raises(cuvee.CuveeError, match="masked"):
        make_regressor().fit(np.eye(3), **arguments)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_python_warnings_match_those_that_the_commands_print(convert):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": range(200),
            "name": [f"shop {index}" for index in range(200)],
            "constant": 1,
            "empty": np.nan,
            "grade": rng.choice(["a", "b"], 200),
            "size": ["big", *map(str, rng.uniform(0, 9, 199).round(2))],
        }
    )
    y = rng.normal(size=200)
    new_table = table[:20].assign(grade="c", size=99)
    _, fit_output = run_fit(table.assign(y=y), "--effort=fast")
    _, predict_output = run_predict(new_table)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        make_regressor(effort="fast").fit(convert(table), y).predict(convert(new_table))

    assert len(caught) == 7
    for warning in caught:
        message = str(warning.message).replace("in row 1", "on line 2")
        assert (fit_output + predict_output).count(message) == 1
        assert warning.category is cuvee.TableWarning
        assert warning.filename == __file__
