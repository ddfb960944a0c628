"""Refitting the selected candidates on all rows."""

import numpy as np
import pytest

from cuvee import DivergenceError
from cuvee.training.learners.mlp.learner import MLPLearner
from tests.support.models import make_classifier


@pytest.mark.parametrize("time", [None, np.arange(600)], ids=["shuffled", "temporal"])
def test_probabilities_sum_to_one_when_the_refits_of_a_candidate_diverge(time, monkeypatch):
    build_refit_tasks = MLPLearner.build_refit_tasks
    diverged_tasks = []

    def raise_divergence(dataset, runner):
        diverged_tasks.append(dataset)
        raise DivergenceError

    def build_diverging_tasks(learner, *arguments, **keywords):
        tasks = build_refit_tasks(learner, *arguments, **keywords)
        return [raise_divergence] * len(tasks) if learner.get_settings()["width"] == 16 else tasks

    monkeypatch.setattr(MLPLearner, "build_refit_tasks", build_diverging_tasks)
    X_train, X_test = np.random.default_rng(0).uniform(-1, 1, (2, 600, 3))
    model = make_classifier(effort="fast", recipes=[{"share": 0.6}, {"width": 16, "share": 0.4}])
    model.fit(X_train, np.sign(np.sin(9 * X_train[:, 0])), time=time)
    assert diverged_tasks
    assert model.predict_proba(X_test).sum(axis=1) == pytest.approx(1)
