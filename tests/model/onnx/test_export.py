"""An exported graph predicts in ONNX Runtime what the model predicts in Python."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest

import cuvee
from cuvee.engine.network import ACTIVATIONS
from tests.support.commands import run_command, save_for_commands
from tests.support.models import make_classifier, make_regressor
from tests.support.samples import ROW_COUNT, SHOPS, TARGETS

onnxruntime = pytest.importorskip("onnxruntime", reason="it has no wheel for this Python yet")
pytestmark = pytest.mark.usefixtures("in_temporary_directory")

NUMERIC_SHOPS = SHOPS.select("area", "staff").fill_null(0)
TIMESTAMPED_SHOPS = SHOPS.with_columns(pl.col("since").cast(pl.Datetime) + pl.duration(minutes=pl.col("staff") * 47))
OUT_OF_RANGE_ROWS = TIMESTAMPED_SHOPS[:20].with_columns(
    area=pl.col("area") * 3 - 9, staff=pl.col("staff") ** 2, since=pl.col("since").dt.offset_by("-60y")
)
UNSEEN_CATEGORY_ROWS = TIMESTAMPED_SHOPS[:5].with_columns(kind=pl.lit("unseen"), zip=pl.lit("99999"))
ALL_MISSING_ROWS = TIMESTAMPED_SHOPS.clear(2)


def convert_to_onnx_input(column):
    if column.dtype == pl.String:
        return column.fill_null("").to_numpy()
    if column.dtype.is_temporal():
        return (column.dt.epoch("us") / 1e6).to_numpy()
    return column.cast(pl.Float64).to_numpy()


def build_inputs(session, X):
    if isinstance(X, np.ndarray):
        return {"X": X}
    return {graph_input.name: convert_to_onnx_input(X[graph_input.name]) for graph_input in session.get_inputs()}


def assert_export_matches(model, X, inputs=None):
    """Export `model` to m.onnx, compare its outputs for `X` with Python's, and return the inference session."""
    model.to_onnx("m.onnx")
    onnx.checker.check_model(onnx.load("m.onnx"), full_check=True)
    session = onnxruntime.InferenceSession("m.onnx")
    outputs = session.run(None, inputs or build_inputs(session, X))
    expected = model.predict(X)
    if hasattr(model, "predict_proba"):
        labels, probabilities = outputs
        np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=2e-5)
        assert labels.tolist() == expected.tolist()
    else:
        (predictions,) = outputs
        np.testing.assert_allclose(predictions, expected, atol=2e-5 * np.std(expected) + 1e-6)
        assert predictions.shape == expected.shape
    return session


def fit_sales_model(X):
    return make_regressor(effort="fast").fit(X, TARGETS["sales"])


@pytest.mark.parametrize(
    ("make_model", "parameters", "target"),
    [
        (make_regressor, {}, "sales"),
        (make_regressor, {"loss": "poisson", "depth": 1}, ["sales", "grade"]),
        (make_classifier, {}, "is_busy"),
        (make_classifier, {}, "grade"),
        (make_classifier, {"ordinal": ["low", "mid", "high"]}, "level"),
        (make_classifier, {}, ["is_busy", "is_large"]),
    ],
)
def test_ensemble_matches_with_missing_unseen_and_out_of_range_values(make_model, parameters, target):
    model = make_model(effort="fast", **parameters).fit(TIMESTAMPED_SHOPS, TARGETS[target])
    X = pl.concat([TIMESTAMPED_SHOPS, OUT_OF_RANGE_ROWS, UNSEEN_CATEGORY_ROWS, ALL_MISSING_ROWS])

    session = assert_export_matches(model, X)

    assert [graph_input.name for graph_input in session.get_inputs()] == SHOPS.drop("name").columns


@pytest.mark.parametrize("column", ["kind", "is_open", "area", "since"])
def test_ensemble_of_a_single_column_named_like_an_output_matches(column):
    X = TIMESTAMPED_SHOPS.select(prediction=column)

    assert_export_matches(fit_sales_model(X), X)


def test_numeric_array_is_a_single_input():
    partly_constant = np.c_[np.ones(ROW_COUNT), SHOPS["area", "staff"]]
    constant = np.ones((ROW_COUNT, 2))

    for X in (partly_constant, constant):
        assert_export_matches(fit_sales_model(X), X)


def test_object_array_is_a_single_string_input():
    X = np.array(SHOPS["area", "kind"].rows(), object)
    strings = SHOPS["area", "kind"].cast(pl.String).fill_null("").to_numpy()

    assert_export_matches(fit_sales_model(X), X, {"X": strings})


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_mlp_matches(activation):
    parameters = {"activation": activation, "max_iter": 5, "random_state": 0}

    regressor = cuvee.MLPRegressor(**parameters).fit(NUMERIC_SHOPS, TARGETS["sales"])
    assert_export_matches(regressor, NUMERIC_SHOPS)

    X = NUMERIC_SHOPS.to_numpy()
    for target in ("level", "is_busy", ["is_busy", "is_large"]):
        classifier = cuvee.MLPClassifier((7, 5), **parameters).fit(X, TARGETS[target].to_numpy())
        assert_export_matches(classifier, X)


def test_export_command_without_onnx_prints_the_install_command_once():
    save_for_commands(fit_sales_model(SHOPS))
    code = "import sys; sys.modules['onnx'] = None; from cuvee.cli.app import main; main(sys.argv[1:])"

    result = subprocess.run(
        [sys.executable, "-c", code, "export", "m", "--out", "m.onnx"], capture_output=True, text=True
    )

    assert result.returncode == 2
    assert result.stderr.count('pip install ".[onnx]"') == 1
    assert not Path("m.onnx").exists()


def test_export_command_does_not_overwrite_its_output():
    save_for_commands(fit_sales_model(SHOPS))

    assert run_command("export", "m", "--out", "m.onnx").returncode == 0
    assert run_command("export", "m", "--out", "m.onnx").returncode == 2
    assert onnx.load("m.onnx").graph.output[0].name == "prediction"


@pytest.mark.parametrize("column", ["review", "kind"])
def test_empty_batch_gives_no_predictions(column):
    words = np.random.default_rng(0).choice(["good", "bad", "fine", "oak", "dry", "sweet"], (300, 6))
    X = pl.DataFrame({"review": list(map(" ".join, words)), "kind": words[:, 0]}).select(column)
    model = make_regressor(effort="fast").fit(X, (words == "good").sum(axis=1))
    session = assert_export_matches(model, X)

    (predictions,) = session.run(None, {column: np.array([], object)})

    assert predictions.shape == (0,)


def test_column_with_an_empty_name_is_an_input_named_underscore():
    X = NUMERIC_SHOPS.rename({"area": ""})
    inputs = {"_": convert_to_onnx_input(X[""]), "staff": convert_to_onnx_input(X["staff"])}

    assert_export_matches(fit_sales_model(X), X, inputs)


@pytest.mark.parametrize(("input_scale", "target_scale"), [(1, 1e-50), (1e-200, 1), (1e-50, 1e50)])
def test_values_outside_the_float32_range_match(input_scale, target_scale):
    X = pl.DataFrame({"staff": (NUMERIC_SHOPS["staff"].to_numpy() + 50) * input_scale})
    model = make_regressor(effort="fast").fit(X, (TARGETS["sales"] + 100) * target_scale)
    model.to_onnx("m.onnx")
    session = onnxruntime.InferenceSession("m.onnx")

    (predictions,) = session.run(None, build_inputs(session, X))

    np.testing.assert_allclose(predictions, model.predict(X), rtol=1e-5)


def test_thousands_of_categories_match_in_any_case_and_padding():
    categories = [f"Shop ({index})" for index in range(3000)]
    effects = np.random.default_rng(0).normal(size=3000)
    model = make_regressor(effort="fast").fit({"shop": categories * 3}, np.tile(effects, 3))
    X = pl.DataFrame({"shop": [f"\t{category.upper()}  " for category in categories]})

    assert_export_matches(model, X)

    opset_versions = {opset.domain: opset.version for opset in onnx.load("m.onnx").opset_import}
    assert opset_versions == {"": 20, "ai.onnx.ml": 2}


def test_graph_over_the_size_limit_is_rejected_and_leaves_no_file(tmp_path, monkeypatch):
    model = fit_sales_model(NUMERIC_SHOPS)
    monkeypatch.setattr("cuvee.utils.limits.MAX_MODEL_BYTES", 10_000)

    with pytest.raises(cuvee.CuveeError, match="the limit is"):
        model.to_onnx("m.onnx")

    assert list(tmp_path.iterdir()) == []
