"""Columns are matched by name, and the missing markers of training apply at prediction."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import cuvee
from tests.support.commands import run_fit, run_predict
from tests.support.models import make_regressor

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.mark.parametrize("names", [[2, 0, 1], [0, 1, 2], [1.5, 2.5, "a"], [("a", "x"), ("a", "y"), ("b", "x")]])
def test_columns_are_matched_by_names_of_any_type(names):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=pd.Index(names))
    model = make_regressor(effort="fast").fit(X, X[names[0]])
    reversed_table = X[names[::-1]]
    for equivalent in (reversed_table, X[sorted(names, key=str)], X.to_numpy(), reversed_table.to_dict("records")):
        np.testing.assert_array_equal(model.predict(equivalent), model.predict(X))


def test_columns_named_by_years_are_matched_by_name():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=[2019, 2020, 2021])
    model = make_regressor().fit(X, X[2019])
    np.testing.assert_allclose(model.predict(X[[2021, 2020, 2019]]), model.predict(X), atol=1e-5)


def test_names_from_pandas_match_empty_padded_and_duplicate_names_in_the_file():
    rows = np.random.default_rng(0).normal(size=(60, 4))
    lines = [f"{a:.3f},{b:.3f},{c:.3f},{d:.3f},{a + b + c - d:.3f}\n" for a, b, c, d in rows]
    Path("a.csv").write_text(", cafe\u0301 ,a,a,y\n" + "".join(lines), "utf-8")
    run_fit("a.csv", "--effort=fast")
    output, _ = run_predict("a.csv")
    np.testing.assert_allclose(cuvee.load("m").predict(pd.read_csv("a.csv")), output.prediction)


def test_missing_marker_of_the_command_applies_in_python(rng, seed):
    values = rng.uniform(0, 100, 900).round(1)
    is_missing = rng.random(900) < 0.3
    y = np.where(is_missing, 5, values / 10) + rng.normal(size=900) / 9
    table = pd.DataFrame({"v": np.where(is_missing, -999, values), "y": y})
    run_fit(table, "--missing=-999", "--effort=fast", f"--seed={seed}")
    assert r2_score(y, cuvee.load("m").predict(table[["v"]])) > 0.95


def test_missing_marker_applies_to_every_dtype_and_in_onnx():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "v": rng.choice([-99.9, 1.5, 2.5, 4], 99),
            "c": rng.choice(["unknown", "a", "b"], 99),
            "y": rng.normal(size=99),
        }
    )
    run_fit(table, "--missing=-99.9", "--missing=unknown", "--effort=fast")
    model = cuvee.load("m")
    (expected,) = model.predict({"v": None, "c": None})

    for values in (["-99.9"], [-99.9], np.float32([-99.9]), ["-99.90"]):
        assert model.predict({"v": values, "c": "unknown"}) == [expected]

    model.to_onnx("m.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession("m.onnx")
    outputs = session.run(None, {"v": np.array([-99.9]), "c": np.array(["unknown"])})
    assert outputs[0] == pytest.approx(expected, abs=1e-5)
