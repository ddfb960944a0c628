"""The threshold table, the gains curve and their summary in the report's overview."""

import datetime

import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score

import cuvee
from tests.support.evaluation_data import make_loans
from tests.support.models import make_classifier


def test_thresholds_gains_and_overview_match_the_predictions(seed, rng):
    X_train, y_train = make_loans(rng, 3000)
    X_test, y_test = make_loans(rng, 2000)
    model = make_classifier(seed, effort="fast").fit(X_train, y_train)
    probabilities = model.predict_proba(X_test)[:, 0]
    is_bad = y_test == "bad"

    report = cuvee.evaluate(model, X_test, y_test, costs=(1, 10))

    assert model.threshold_ is None
    decisions = report.metrics["decisions"]
    assert decisions["thresholds"]
    for entry in decisions["thresholds"]:
        is_flagged = probabilities >= entry["threshold"]
        costs = np.select([is_flagged & ~is_bad, ~is_flagged & is_bad], [1, 10])
        assert entry["rows_flagged"] == pytest.approx(is_flagged.sum())
        assert entry["precision"] == pytest.approx(precision_score(is_bad, is_flagged))
        assert entry["recall"] == pytest.approx(recall_score(is_bad, is_flagged))
        assert entry["cost"] == pytest.approx(costs.mean())

    top_decile_indices = np.argsort(-probabilities)[:200]
    top_decile_recall = is_bad[top_decile_indices].sum() / is_bad.sum()
    assert decisions["gains"][1] == pytest.approx(top_decile_recall)
    assert decisions["lift"][1] == pytest.approx(10 * top_decile_recall)

    overview = report.to_html().split("<h2>")[0]
    assert f"holds {top_decile_recall:.0%}" in overview
    assert "Mostly rate (more means higher)" in overview
    assert cuvee.__version__ in overview
    assert str(datetime.date.fromisoformat(report.metrics["date"])) in overview
    assert "accuracy" not in overview.lower()
    assert report.figures["calibration"].axes[0].get_xlim()[1] < 0.7
    assert {"gains", "lift"} < report.figures.keys()
