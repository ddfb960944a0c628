"""The values under `test` in metrics.json."""

import json

import numpy as np
import pytest
from sklearn import metrics as sklearn_metrics

import cuvee
from cuvee.evaluation import metrics
from tests.support.evaluation_data import fit_and_evaluate
from tests.support.models import make_classifier
from tests.support.samples import SHOPS, TARGETS

Y_TRUE = np.array([[1.0, 10], [2, 20], [3, 30], [4, 40]])
Y_PRED = np.array([[1.0, 12], [2.5, 20], [2, 30], [4, 45]])


def test_fractions_within_margins():
    assert metrics.compute_fractions_within_margins(Y_TRUE, Y_PRED, np.ones(4), [0, 0.5, 2]) == [4 / 8, 5 / 8, 7 / 8]
    assert metrics.compute_fractions_within_margins(Y_TRUE, Y_PRED, np.array([3, 0, 0, 1.0]), [2]) == [3.5 / 4]


def test_interval_metrics():
    intervals = Y_PRED[..., None] + [-1, 1]
    expected = {"promised": 0.9, "coverage": 0.75, "mean_width": 2}
    assert metrics.compute_interval_metrics(Y_TRUE, intervals, np.ones(4)) == expected


def test_correlation():
    result = metrics.compute_regression_metrics(np.array([1.0, 2, 3]), np.array([1.0, 3, 2]))
    assert result["correlation"] == pytest.approx(0.5)


def test_error_margins_surround_the_typical_error():
    assert metrics.select_error_margins(0.55) == [0.25, 0.5, 1, 2.5]


def test_calibration_curve():
    probabilities = np.repeat([0.2, 0.9], 30)
    y_true = np.repeat([0, 1, 0, 1], [27, 3, 3, 27])
    curve = metrics.compute_calibration_curve(probabilities, y_true, np.ones(60))
    assert curve["observed"] == pytest.approx([0.1, 0.9])
    assert curve["error"] == pytest.approx(0.05)


def test_ordinal_metrics():
    y_true = np.array([0, 1, 2, 2])
    probabilities = np.eye(3)[[0, 2, 0, 2]]
    result = metrics.compute_classification_metrics(y_true, probabilities, np.ones(4), [10, 20, 40], True, 0)
    assert result["within_one"] == 0.75
    assert result["mae"] == (20 + 30) / 4


def test_multilabel_metrics():
    y_true = np.array([[1.0, 0], [1, 1]])
    probabilities = np.array([[0.8, 0.4], [0.6, 0.2]])
    result = metrics.compute_multilabel_metrics(y_true, probabilities, np.ones(2), ["a", "b"])
    assert result["exact_match"] == 0.5
    assert list(result["accuracy_at_threshold"].values()) == [0.75, 0.5, 0.75, 0.5, 0.25]


def test_weighted_classification_metrics_match_sklearn():
    weights = np.random.default_rng(0).random(100)
    model = make_classifier(effort="fast", ordinal=True)

    scores = fit_and_evaluate(model, SHOPS, TARGETS["grade"], sample_weight=weights).metrics["test"]

    y_true = TARGETS["grade"][300:]
    y_pred = model.predict(SHOPS[300:])
    expected = {
        "accuracy": sklearn_metrics.accuracy_score(y_true, y_pred, sample_weight=weights),
        "balanced_accuracy": sklearn_metrics.balanced_accuracy_score(y_true, y_pred, sample_weight=weights),
        "log_loss": sklearn_metrics.log_loss(y_true, model.predict_proba(SHOPS[300:]), sample_weight=weights),
        "quadratic_kappa": sklearn_metrics.cohen_kappa_score(
            y_true, y_pred, weights="quadratic", sample_weight=weights
        ),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    expected_f1 = sklearn_metrics.f1_score(y_true, y_pred, average=None, sample_weight=weights)
    assert [entry["f1"] for entry in scores["classes"]] == pytest.approx(expected_f1)
    assert scores["confusion_matrix"] == sklearn_metrics.confusion_matrix(y_true, y_pred).tolist()


def test_metrics_file_stays_small_with_thousands_of_classes(tmp_path, monkeypatch):
    # Both patches only make the test faster.
    monkeypatch.setattr("cuvee.training.baselines._LBFGS_OPTIONS", {"maxiter": 1})
    monkeypatch.setattr("cuvee.evaluation.diagnostics._MAX_ROW_COUNT", 300)
    X = np.random.default_rng(0).normal(size=(6000, 2))
    y = np.arange(6000) % 3000
    model = make_classifier(effort="fast", members=1, epochs=1, width=8).fit(X, y)

    cuvee.evaluate(model, X[:3000] + 1, y[:3000]).save_in(tmp_path)

    text = (tmp_path / "metrics.json").read_text()
    scores = json.loads(text)["test"]
    assert len(text) < 2e6
    assert len(scores["classes"]) == 3000
    assert len(scores["confusion_matrix"]) == len(scores["confusion_labels"])
