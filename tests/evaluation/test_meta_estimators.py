"""Evaluating a model inside one of scikit-learn's meta-estimators."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.metrics import confusion_matrix, log_loss, root_mean_squared_error
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cuvee
from tests.support.evaluation_data import TEST, TRAIN, fit_and_evaluate, make_prices
from tests.support.models import make_classifier, make_regressor
from tests.support.samples import SHOPS, TARGETS


def test_transformed_target_is_scored_in_its_original_units(seed):
    X, prices, _ = make_prices(seed)
    y_true = pd.Series(prices[TEST], name="price")
    pipeline = make_pipeline(StandardScaler(), make_regressor(seed, effort="fast"))
    model = TransformedTargetRegressor(pipeline, func=np.log, inverse_func=np.exp).fit(X[TRAIN], prices[TRAIN])
    search = GridSearchCV(model, {}, cv=2).fit(X[TRAIN], prices[TRAIN])
    scaler, regressor = model.regressor_
    lower, upper = np.exp(regressor.predict_interval(scaler.transform(X[TEST]))).T
    expected_coverage = np.mean((lower <= prices[TEST]) & (prices[TEST] <= upper))
    assert expected_coverage == pytest.approx(0.9, abs=0.07)  # the calibration rows add sampling error too

    for wrapper in (model, FrozenEstimator(model), search):
        report = cuvee.evaluate(wrapper, X[TEST], y_true)

        metrics = report.metrics
        assert metrics["test"]["rmse"] == pytest.approx(root_mean_squared_error(y_true, wrapper.predict(X[TEST])))
        assert metrics["comparison"]["constant"]["rmse"]["value"] == pytest.approx(y_true.std(), rel=0.01)
        assert metrics["test"]["intervals"]["coverage"] == pytest.approx(expected_coverage, abs=0.002)
        assert max(metrics["effects"][0]["lines"]["price"]) > 200
        assert "Predicting price" in report.to_html()


def test_estimator_without_a_cuvee_model_is_rejected():
    X, prices, _ = make_prices(seed=0)
    with pytest.raises(cuvee.CuveeError, match="LinearRegression"):
        cuvee.evaluate(LinearRegression().fit(X, prices), X, prices)


@pytest.mark.parametrize(
    "wrap_classifier",
    [
        partial(CalibratedClassifierCV, cv=2),
        partial(FixedThresholdClassifier, threshold=0.9, pos_label=False),
        partial(TunedThresholdClassifierCV, cv=2),
    ],
    ids=["calibrated", "fixed_threshold", "tuned_threshold"],
)
def test_wrapped_classifier_is_scored_on_the_predictions_of_the_wrapper(wrap_classifier):
    X, _, y = make_prices(seed=0)
    model = wrap_classifier(make_classifier(effort="fast")).fit(X[TRAIN], y[TRAIN])

    scores = cuvee.evaluate(model, X[TEST], y[TEST]).metrics["test"]

    assert scores["log_loss"] == pytest.approx(log_loss(y[TEST], model.predict_proba(X[TEST])))
    assert scores["confusion_matrix"] == confusion_matrix(y[TEST], model.predict(X[TEST])).tolist()


def test_pipeline_report_has_figures_and_a_notebook_representation():
    X = SHOPS.select("area", "staff").fill_null(5).to_numpy()
    y = TARGETS["is_busy"]
    pipeline = make_pipeline(StandardScaler(), cuvee.MLPClassifier(random_state=0))

    report = fit_and_evaluate(pipeline, X, y)

    assert report.metrics["test"]["accuracy"] == pytest.approx(pipeline.score(X[300:], y[300:]))
    assert {"roc", "precision_recall", "calibration", "loss_curves", "importance"} <= report.figures.keys()
    assert all(isinstance(figure, Figure) for figure in report.figures.values())
    assert report._repr_html_().startswith("<iframe sandbox srcdoc=")
