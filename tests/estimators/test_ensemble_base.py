"""The arguments of the ensemble estimators' methods."""

import numpy as np
import pandas as pd
import pytest

from cuvee import CuveeError
from tests.support.models import make_classifier, make_regressor
from tests.support.training_problems import SINE_ROW_COUNT, make_sine_samples

TRAIN, TEST = make_sine_samples(seed=0)


def test_rows_with_zero_weight_have_no_effect():
    weights = np.arange(SINE_ROW_COUNT) % 2
    X_corrupted = np.where(weights[:, None], TRAIN.X, 99)
    y_corrupted = np.where(weights, TRAIN.y, -99)
    weighted_model = make_regressor(effort="fast").fit(X_corrupted, y_corrupted, weights)
    subset_model = make_regressor(effort="fast").fit(TRAIN.X[1::2], TRAIN.y[1::2], weights[1::2])
    np.testing.assert_array_equal(weighted_model.predict(TEST.X), subset_model.predict(TEST.X))


@pytest.mark.parametrize(
    ("make_model", "arguments", "message"),
    [
        (make_regressor, {"y": np.where(TRAIN.y > 2, np.nan, TRAIN.y)}, "lack a target"),
        (make_regressor, {"y": ["a"] * SINE_ROW_COUNT}, "CuveeClassifier"),
        (make_regressor, {"y": TRAIN.y[1:]}, "1500 rows"),
        (make_regressor, {"X": np.where(TRAIN.X > 1.99, np.inf, TRAIN.X)}, "'x0'.* infinit"),
        (make_regressor, {"sample_weight": np.zeros(SINE_ROW_COUNT)}, "zero"),
        (make_regressor, {"groups": np.zeros(SINE_ROW_COUNT)}, "one group"),
        (make_regressor, {"time": ["soon"] * SINE_ROW_COUNT}, "date or a number"),
        (make_regressor, {"X_val": TRAIN.X}, "both"),
        (make_classifier, {"y": TRAIN.y}, "CuveeRegressor"),
        (make_classifier, {"y": pd.Series(["a", None] * 750)}, "lack a target"),
        (make_classifier, {"X_val": TRAIN.X, "y_val": TRAIN.classes + 1}, r"\[4\]"),
    ],
)
def test_invalid_fit_argument_raises(make_model, arguments, message):
    fit_arguments = {"X": TRAIN.X, "y": TRAIN.classes} | arguments
    with pytest.raises(CuveeError, match=message):
        make_model(effort="fast").fit(**fit_arguments)


def test_score_is_zero_when_every_class_is_unseen():
    model = make_classifier(effort="fast").fit(TRAIN.X, TRAIN.classes)
    assert model.score(TEST.X, TEST.classes + 10) == 0
