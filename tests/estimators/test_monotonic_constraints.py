"""Monotonic constraints hold for every row and value, in every interface."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, root_mean_squared_error

import cuvee
from tests.support.commands import run_command, run_fit, run_predict
from tests.support.models import make_classifier, make_regressor, predict_with_onnx

SWEEP_VALUES = np.r_[-np.geomspace(1e5, 4, 25), np.linspace(-3.9, 3.9, 150), np.geomspace(4, 1e5, 25)]
SWEPT_ROW_COUNT = 12


def make_nonmonotonic_problem(rng, row_count):
    """Return a table and a target that is monotonic in no column, and that engineered features would help with."""
    X = pd.DataFrame(rng.normal(size=(row_count, 5)) + rng.normal(size=(row_count, 1)), columns=list("abcde"))
    X["code"] = rng.integers(40, size=row_count)
    X["group"] = rng.choice(list("xyz"), row_count)
    X["b"] = X.b.mask(X.e > 2)
    code_effects = rng.normal(size=40)
    signal = X.a + 2 * np.sin(3 * X.a) + X.a * X.c - X.b.fillna(0).where(X.group == "x", 0) + code_effects[X.code]
    return X, signal + 0.3 * rng.normal(size=row_count)


def compute_max_violation(predict, X, column, sign, values=SWEEP_VALUES):
    """Sweep `column` over `values`, and return the largest step against `sign`, relative to the largest prediction."""
    swept_rows = X.iloc[np.arange(SWEPT_ROW_COUNT).repeat(len(values))]
    swept_rows = swept_rows.assign(**{column: np.tile(values, SWEPT_ROW_COUNT)})
    curves = predict(swept_rows).reshape(SWEPT_ROW_COUNT, len(values), -1)
    return (-sign * np.diff(curves, axis=1)).max() / np.abs(curves).max()


@settings(max_examples=14)
@given(
    row_count=st.sampled_from([40, 300, 1200]),
    signs=st.tuples(*[st.sampled_from([1, -1])] * 3),
    loss=st.sampled_from(["squared_error", "tweedie", "squared_log_error", "quantile"]),
    learners=st.sampled_from([None, "network"]),
    output_count=st.sampled_from([1, 2]),
    data_seed=st.integers(0, 99),
)
def test_constraints_hold_for_every_row_and_value(row_count, signs, loss, learners, output_count, data_seed):
    X, y = make_nonmonotonic_problem(np.random.default_rng(data_seed), row_count)
    positive_targets = np.c_[y, -y][:, :output_count] + 99
    constraints = dict(zip(["a", "b", "code"], signs, strict=True))
    model = make_regressor(loss=loss, learners=learners, monotonic_cst=constraints).fit(X, positive_targets)
    for column, sign in constraints.items():
        values = np.arange(-5, 300) if column == "code" else SWEEP_VALUES
        assert compute_max_violation(model.predict, X, column, sign, values) < 1e-7


@pytest.mark.parametrize(
    ("parameters", "row_count"),
    [
        ({"learners": "trees"}, 900),
        ({"learners": "ridge"}, 900),
        ({"effort": "best"}, 200),
        ({"effort": "fast"}, 40_000),
    ],
)
@pytest.mark.parametrize("positive", ["bad", "good"])
def test_classifier_constraint_applies_to_the_positive_class(parameters, row_count, positive, seed, rng):
    X, scores = make_nonmonotonic_problem(rng, row_count)
    y = np.where(scores > 1, "bad", "good")
    model = make_classifier(seed, positive=positive, monotonic_cst=[1, -1, 0, 0, 0, 0, 0], **parameters).fit(X, y)
    positive_index = model.classes_.tolist().index(positive)

    def predict_positive(rows):
        return model.predict_proba(rows)[:, positive_index]

    assert compute_max_violation(predict_positive, X, "a", 1) < 1e-7
    assert compute_max_violation(predict_positive, X, "b", -1) < 1e-7
    if positive == "bad":  # the constraints then agree with the overall trend of the data
        assert roc_auc_score(y == "bad", predict_positive(X)) > 0.65


def make_dated_problem():
    rng = np.random.default_rng(0)
    X, y = make_nonmonotonic_problem(rng, 500)
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=500), "D")
    return X, y


def test_constraints_hold_in_the_commands_for_dates_and_in_onnx(in_temporary_directory):
    X, y = make_dated_problem()
    weekend_effects = np.where(X.day.dt.day_of_week > 4, 3, 0)
    run_fit(X.assign(y=y + weekend_effects), "--increasing", "a", "day", "--decreasing", "b")

    def predict_with_command(rows):
        output, _ = run_predict(rows)
        return output["prediction"].to_numpy()

    assert compute_max_violation(predict_with_command, X, "b", -1) < 1e-6
    model = cuvee.load("m")
    assert compute_max_violation(model.predict, X, "day", 1, pd.date_range("2019", "2040", freq="10D")) < 1e-7

    model.to_onnx("model.onnx")
    X_outside = X[:60].assign(a=SWEEP_VALUES[-60:])
    onnx_predictions = predict_with_onnx("model.onnx", pl.from_pandas(X_outside))
    np.testing.assert_allclose(onnx_predictions, model.predict(X_outside), atol=0.01)


def test_constraint_holds_after_tuning():
    X, y = make_dated_problem()
    model = cuvee.tune(make_regressor(effort="fast", monotonic_cst={"a": -1}), X, y, trials=6)
    assert compute_max_violation(model.predict, X, "a", -1) < 1e-7


def test_true_constraints_barely_raise_the_error(seed, rng):
    X = rng.normal(size=(8000, 4))
    y = X[:, 0] - np.tanh(2 * X[:, 1]) * (2 + np.sign(X[:, 2])) + np.sin(X[:, 3]) + 0.5 * rng.normal(size=8000)

    def compute_test_error(constraints):
        model = make_regressor(seed, monotonic_cst=constraints).fit(X[:3000], y[:3000])
        return root_mean_squared_error(y[3000:], model.predict(X[3000:]))

    assert compute_test_error({0: 1, 1: -1}) < 1.01 * compute_test_error(None)


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"group": 1}, "'group'.* categor"),
        ({"aa": 1}, "no column 'aa'"),
        ({"a": 2}, "1, -1 or 0"),
        ([1, 0], "7 columns"),
    ],
)
def test_invalid_constraint_raises(constraints, message):
    X, y = make_nonmonotonic_problem(np.random.default_rng(0), 60)
    with pytest.raises(cuvee.CuveeError, match=message):
        make_regressor(monotonic_cst=constraints).fit(X, y)


def test_constraint_on_a_multiclass_target_raises():
    X, _ = make_nonmonotonic_problem(np.random.default_rng(0), 60)
    with pytest.raises(cuvee.CuveeError, match="two classes"):
        make_classifier(monotonic_cst={"a": 1}).fit(X, X.group)


def test_fit_command_rejects_opposite_constraints_on_one_column(in_temporary_directory):
    X, y = make_nonmonotonic_problem(np.random.default_rng(0), 60)
    X.assign(y=y).to_csv("train.csv", index=False)
    result = run_command("fit", "train.csv", "--target=y", "--increasing=a", "--decreasing=a")
    assert result.returncode == 2
    assert "cannot be both" in result.stderr
