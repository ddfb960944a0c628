"""Inputs on which other libraries have failed, for every estimator to which each applies."""

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.metrics import recall_score

import cuvee
from cuvee.utils.clock import use_clock
from tests.support.clock import TickingClock
from tests.support.estimator_cases import (
    CLASSIFIERS,
    ENSEMBLES,
    ESTIMATORS,
    MLPS,
    REGRESSORS,
    fit_target,
    make_estimator,
    make_features,
    make_target,
    parametrize_estimators,
    predict_outputs,
    score_target,
)


@parametrize_estimators(CLASSIFIERS)
def test_string_labels_with_early_stopping(estimator_class, seed):
    X, X_test = make_features(seed)
    model = fit_target(make_estimator(estimator_class, seed, early_stopping=True), X)
    assert score_target(model, X_test) > 0.9


@parametrize_estimators(CLASSIFIERS)
@pytest.mark.parametrize("early_stopping", [False, True])
def test_class_with_a_single_row(estimator_class, early_stopping):
    X, X_test = make_features()
    model = make_estimator(estimator_class, early_stopping=early_stopping).fit(X[:21], [0] * 10 + [1] * 10 + [2])

    probabilities = model.predict_proba(X_test)

    assert model.classes_.tolist() == [0, 1, 2]
    assert probabilities.shape == (600, 3)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)


@parametrize_estimators(ESTIMATORS)
def test_rows_sorted_by_target(estimator_class, seed):
    X, X_test = make_features(seed)
    # With the default 60 validation rows, the epoch that early stopping selects is too noisy to compare.
    model = make_estimator(estimator_class, seed, early_stopping=True, validation_fraction=0.3)
    X_sorted = X[np.argsort(make_target(model, X))]

    shuffled_score = score_target(fit_target(clone(model), X), X_test)
    sorted_score = score_target(fit_target(clone(model), X_sorted), X_test)

    assert sorted_score > shuffled_score - 0.03


@parametrize_estimators(ESTIMATORS)
def test_excessive_learning_rate_raises_divergence_error(estimator_class):
    X, _ = make_features()
    parameter = "learning_rate" if estimator_class in ENSEMBLES else "learning_rate_init"
    with pytest.raises(cuvee.DivergenceError, match=f"diverged.*{parameter}"):
        fit_target(make_estimator(estimator_class, **{parameter: 1e6}), X)


@parametrize_estimators(ENSEMBLES)
def test_features_with_a_large_offset(estimator_class, seed):
    X, X_test = make_features(seed)
    model = make_estimator(estimator_class, seed)
    model.fit(X + 1e9, make_target(model, X))
    assert model.score(X_test + 1e9, make_target(model, X_test)) > 0.9


@parametrize_estimators(ENSEMBLES)
def test_missing_value_and_unseen_category(estimator_class, seed):
    X, _ = make_features(seed)
    model = make_estimator(estimator_class, seed)
    model.fit(pl.DataFrame({"x": X[:, 0], "c": np.where(X[:, 1] > 0, "p", "q")}), make_target(model, X))
    table = pl.DataFrame({"x": [None, 1.0, None], "c": ["p", "new", None]})

    outputs = predict_outputs(model, table)

    assert np.isfinite(outputs).all()
    np.testing.assert_array_equal(predict_outputs(model, table), outputs)
    # The remaining feature decides: the target's conditional mean is -0.8 for c = "p", and 1 for x = 1.
    scores = outputs[:, 0] - 0.5 if is_classifier(model) else outputs
    assert scores[0] < 0 < scores[1]


@parametrize_estimators(ESTIMATORS)
def test_constant_and_all_missing_columns(estimator_class, seed):
    X, _ = make_features(seed)
    fill_value = np.nan if estimator_class in ENSEMBLES else 0  # the MLPs do not accept NaN
    X_padded = np.column_stack([X, np.ones(600), np.full(600, fill_value)])
    model = fit_target(make_estimator(estimator_class, seed), X_padded)
    assert score_target(model, X_padded) > 0.9


@parametrize_estimators(ESTIMATORS)
def test_constant_target(estimator_class):
    X, X_test = make_features()
    model = make_estimator(estimator_class).fit(X, np.full(600, 7))
    assert set(model.predict(X_test * 5)) == {7}


@parametrize_estimators(ENSEMBLES)
def test_columns_are_matched_by_name(estimator_class):
    X, _ = make_features()
    table = pl.DataFrame(X, ["a", "b", "c"])
    model = make_estimator(estimator_class)
    model.fit(table, make_target(model, X))

    reordered_table = table.select("c", "b", "a", extra=1)
    np.testing.assert_array_equal(predict_outputs(model, reordered_table), predict_outputs(model, table))
    with pytest.raises(cuvee.CuveeError, match="'b'"):
        model.predict(table.drop("b"))


@parametrize_estimators(ESTIMATORS)
@pytest.mark.parametrize("dtype", [int, bool, np.float32])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
def test_column_vector_target_and_read_only_features(estimator_class, dtype, seed):
    values, _ = make_features(seed)
    X = (values > 0).astype(dtype)
    X.flags.writeable = False
    model = make_estimator(estimator_class, seed)
    y = make_target(model, X.astype(float))
    assert model.fit(X, y[:, None]).score(X, y) > 0.9


@parametrize_estimators(MLPS)
def test_partial_fit_after_fit_on_a_batch_with_one_target_value(estimator_class):
    X, X_test = make_features()
    model = fit_target(make_estimator(estimator_class, max_iter=5), X)
    y = make_target(model, X)
    initial_outputs = predict_outputs(model, X_test)
    batch_mask = y == y[0]

    model.partial_fit(X[batch_mask], y[batch_mask])

    assert not np.array_equal(predict_outputs(model, X_test), initial_outputs)
    assert len(model.loss_curve_) == 6


@parametrize_estimators(MLPS)
def test_warm_start_counts_every_epoch(estimator_class):
    X, _ = make_features()
    model = make_estimator(estimator_class, max_iter=5, warm_start=True)

    fit_target(model, X)
    fit_target(model, X)

    assert model.n_epochs_ == len(model.loss_curve_) == 10


@parametrize_estimators(ESTIMATORS)
def test_rows_with_zero_weight_have_no_effect(estimator_class):
    X, X_test = make_features()
    model = make_estimator(estimator_class)
    y = make_target(model, X)
    weights = np.arange(600) % 2
    y_corrupted = np.where(weights > 0, y, y[::-1])

    expected = predict_outputs(clone(model).fit(X, y, weights), X_test)
    actual = predict_outputs(clone(model).fit(X, y_corrupted, weights), X_test)

    np.testing.assert_array_equal(actual, expected)
    with pytest.raises(cuvee.CuveeError, match="zero"):
        model.fit(X, y, np.zeros_like(weights))


@parametrize_estimators(CLASSIFIERS)
def test_balanced_class_weights_raise_minority_recall(estimator_class, seed, rng):
    X = rng.normal(size=(4600, 3))
    y = X[:, 0] + rng.normal(size=4600) > 2.3

    def compute_recall(class_weight):
        model = make_estimator(estimator_class, seed, class_weight=class_weight).fit(X[:600], y[:600])
        return recall_score(y[600:], model.predict(X[600:]))

    assert compute_recall("balanced") > compute_recall(None) + 0.2


@parametrize_estimators(ESTIMATORS)
def test_dropout_is_disabled_in_prediction(estimator_class):
    X, _ = make_features()
    model = fit_target(make_estimator(estimator_class, dropout=0.5), X)

    outputs = predict_outputs(model, np.tile(X[:1], (200, 1)))  # a dropout mask would differ between the rows

    assert outputs == pytest.approx(np.broadcast_to(outputs[0], outputs.shape), abs=1e-6)


@parametrize_estimators(REGRESSORS)
def test_absolute_error_estimates_the_median(estimator_class, seed):
    model = make_estimator(estimator_class, seed, loss="absolute_error")
    model.fit(np.ones((600, 2)), [0, 0, 0, 0, 100] * 120)
    assert abs(model.predict(np.ones((1, 2)))[0]) < 1


@parametrize_estimators(ENSEMBLES)
def test_time_limit_on_a_large_table(estimator_class, seed, rng):
    X = rng.normal(size=(1_000_000, 3))
    X_test = rng.normal(size=(600, 3))
    model = make_estimator(estimator_class, seed, effort="best", epochs=1e6, time_limit=1)
    clock = TickingClock(tick_seconds=0.01)

    with use_clock(clock):
        fit_target(model, X)

    assert clock.elapsed_seconds < 1.5
    assert score_target(model, X_test) > 0.9
