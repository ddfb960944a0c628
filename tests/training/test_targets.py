"""Encoding the target: its scale, its loss and its classes."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, r2_score

from cuvee import CuveeError
from tests.support.models import make_classifier, make_regressor
from tests.support.training_problems import SINE_ROW_COUNT, make_sine_samples

TRAIN, TEST = make_sine_samples(seed=0)
ORDERED_LABELS = np.array(["poor", "fair", "good", "fine", "rare", "best", "apex"])


def compute_ordered_labels(sample):
    return ORDERED_LABELS[np.digitize(sample.X.sum(axis=1) + sample.noise, np.arange(-2.5, 3))]


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e12, 1e200])
def test_targets_of_any_magnitude_are_learned(scale, seed):
    train, test = make_sine_samples(seed)
    model = make_regressor(seed, effort="fast").fit(train.X * scale, (train.y + 100) * scale)
    assert r2_score(test.y, model.predict(test.X * scale) / scale - 100) > 0.9

    intervals = model.predict_interval(test.X * scale)
    assert np.isfinite(intervals).all()
    lower, upper = intervals.T / scale - 100
    assert 0.85 < np.mean((lower <= test.y) & (test.y <= upper)) < 0.97


def test_multiple_targets_of_different_scales_are_learned(seed):
    train, test = make_sine_samples(seed)
    y_train = np.c_[train.y, 1e6 * train.X[:, 3] ** 2]
    y_test = np.c_[test.y, 1e6 * test.X[:, 3] ** 2]
    model = make_regressor(seed, effort="fast").fit(train.X, y_train)
    assert r2_score(y_test, model.predict(test.X), multioutput="raw_values").min() > 0.9

    intervals = model.predict_interval(test.X)
    assert intervals.shape == (SINE_ROW_COUNT, 2, 2)
    is_covered = (intervals[..., 0] <= y_test) & (y_test <= intervals[..., 1])
    assert is_covered.mean(axis=0).min() > 0.85


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, 20),
        ({"loss": "poisson"}, 20),
        ({"loss": "absolute_error"}, 0),
        ({"loss": "quantile", "quantile": 0.9}, 100),
        ({"loss": "huber", "huber_delta": 20.0}, 5),
    ],
)
def test_constant_features_predict_the_minimizer_of_the_loss(parameters, expected, seed):
    model = make_regressor(seed, **parameters).fit(np.ones((500, 2)), np.tile([0, 0, 0, 0, 100], 100))
    assert model.predict([[1, 1]])[0] == pytest.approx(expected, abs=2)


def test_constant_regression_target_is_predicted_exactly():
    model = make_regressor(effort="fast", members=3).fit(TRAIN.X, np.full(SINE_ROW_COUNT, 0.1))
    assert set(model.predict(TEST.X * 3)) == {0.1}


def test_single_class_is_always_predicted():
    model = make_classifier(effort="fast").fit(TRAIN.X, ["only"] * SINE_ROW_COUNT)
    assert set(model.predict(TEST.X)) == {"only"}


def test_nonnegative_target_gives_nonnegative_predictions_and_intervals(seed):
    train, test = make_sine_samples(seed)
    y = np.maximum(train.X[:, 0] + 2 + 0.3 * train.noise, 0)
    model = make_regressor(seed, effort="fast").fit(train.X, y)
    assert model.predict(test.X * 2).min() == 0
    assert model.predict_interval(test.X * 2).min() == 0


def test_singleton_class_is_retained_when_rows_are_sorted_by_class(seed):
    train, test = make_sine_samples(seed)
    order = np.argsort(train.classes)
    y = np.r_[train.classes[order][:-1], 9]
    model = make_classifier(seed, effort="fast").fit(train.X[order], y)
    assert model.classes_.tolist() == [0, 1, 2, 3, 9]
    assert model.predict_proba(test.X).shape == (SINE_ROW_COUNT, 5)
    assert model.score(test.X, test.classes) > 0.75


def test_multilabel_target_is_learned(seed):
    train, test = make_sine_samples(seed)
    model = make_classifier(seed, effort="fast").fit(train.X, train.X[:, :3] > 0.5)
    assert np.mean(model.predict(test.X) == (test.X[:, :3] > 0.5)) > 0.98


def test_true_class_order_lowers_the_log_loss(seed):
    train, test = make_sine_samples(seed)

    def compute_test_loss(ordinal):
        model = make_classifier(seed, ordinal=ordinal).fit(train.X[:200], compute_ordered_labels(train)[:200])
        return log_loss(compute_ordered_labels(test), model.predict_proba(test.X))

    ordered_loss = compute_test_loss(ORDERED_LABELS)
    assert ordered_loss < compute_test_loss(False)
    assert ordered_loss < compute_test_loss(True)  # the alphabetical order


def test_class_order_that_omits_a_class_raises():
    with pytest.raises(CuveeError, match=r"class.* once"):
        make_classifier(ordinal=ORDERED_LABELS[1:]).fit(TRAIN.X, compute_ordered_labels(TRAIN))
