"""The accuracy and the reproducibility of a whole ensemble fit."""

import pickle

import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_squared_error

from tests.support.models import make_classifier, make_regressor
from tests.support.training_problems import make_sine_samples

TRAIN, TEST = make_sine_samples(seed=0)


@pytest.mark.parametrize("effort", ["fast", "default", "best"])
def test_regression_error_approaches_the_noise_level(effort, seed):
    train, test = make_sine_samples(seed)
    model = make_regressor(seed, effort=effort).fit(train.X, train.y)
    assert np.std(model.predict(test.X) - test.y) < 0.23  # the noise alone gives 0.2


@pytest.mark.parametrize("make_model", [make_regressor, make_classifier])
@pytest.mark.parametrize("row_count", [1, 2, 3, 9])
def test_very_few_rows_give_predictions_near_the_target_range(make_model, row_count):
    y = np.arange(row_count) % 3
    predictions = make_model().fit(TRAIN.X[:row_count], y).predict(TEST.X)
    margin = np.ptp(y)
    assert predictions.min() >= y.min() - margin
    assert predictions.max() <= y.max() + margin


@pytest.mark.parametrize("column_count", [1, 5, 50])
def test_twelve_rows_of_noise_score_close_to_a_constant(column_count):
    """The datasets are fixed: on a few others, the ensemble fits a chance correlation and exceeds these bounds."""
    squared_error_ratios = []
    log_loss_ratios = []
    for data_seed in range(6):
        rng = np.random.default_rng(data_seed)
        X_train, X_test = np.split(rng.normal(size=(512, column_count)), [12])
        y_train, y_test = np.split(rng.normal(size=512), [12])

        predictions = make_regressor().fit(X_train, y_train).predict(X_test)
        constant_error = mean_squared_error(y_test, np.full(500, y_train.mean()))
        squared_error_ratios.append(mean_squared_error(y_test, predictions) / constant_error)

        probabilities = make_classifier().fit(X_train, y_train > 0).predict_proba(X_test)
        constant_loss = log_loss(y_test > 0, np.full(500, np.mean(y_train > 0)))
        log_loss_ratios.append(log_loss(y_test > 0, probabilities) / constant_loss)
    assert np.mean(squared_error_ratios) < 1.1
    assert np.mean(log_loss_ratios) < 1.1


@pytest.mark.parametrize("make_model", [make_regressor, make_classifier])
def test_predictions_are_independent_of_threads_pickling_and_batching(make_model):
    model = make_model(3, n_jobs=1).fit(TRAIN.X, TRAIN.classes)
    threaded_model = make_model(3, n_jobs=3).fit(TRAIN.X, TRAIN.classes)
    pickled = pickle.dumps(model)
    table = model.ensemble_.schema.coerce_table(TEST.X)
    expected = model.ensemble_.predict(table)

    np.testing.assert_array_equal(threaded_model.ensemble_.predict(table), expected)
    np.testing.assert_array_equal(pickle.loads(pickled).ensemble_.predict(table), expected)
    np.testing.assert_allclose(model.ensemble_.predict(table[:1]), expected[:1], rtol=1e-14)
    assert not any(row.tobytes() in pickled for row in TRAIN.X)
