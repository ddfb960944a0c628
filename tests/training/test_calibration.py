"""Calibrating an ensemble's probabilities."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import recall_score

from tests.support.models import make_classifier
from tests.support.training_problems import SINE_ROW_COUNT, make_sine_samples


def test_probabilities_are_calibrated(seed):
    train, test = make_sine_samples(seed)
    is_positive = np.random.default_rng(seed + 1).random(SINE_ROW_COUNT) < expit(2 * train.signal)
    model = make_classifier(seed).fit(train.X, np.where(is_positive, "b", "a"))
    assert model.classes_.tolist() == ["a", "b"]

    slope, intercept = np.polyfit(model.predict_proba(test.X)[:, 1], expit(2 * test.signal), 1)
    assert slope == pytest.approx(1, abs=0.12)
    assert intercept == pytest.approx(0, abs=0.12)


def test_calibration_preserves_class_weights(seed):
    train, test = make_sine_samples(seed)
    y_train = train.X[:, 0] + train.noise > 2.4
    y_test = test.X[:, 0] + test.noise > 2.4
    unweighted = make_classifier(seed, effort="fast").fit(train.X, y_train)
    balanced = make_classifier(seed, effort="fast", class_weight="balanced").fit(train.X, y_train)
    assert recall_score(y_test, unweighted.predict(test.X)) < 0.3
    assert recall_score(y_test, balanced.predict(test.X)) > 0.7
