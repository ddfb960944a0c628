"""The extra fits of `cuvee.fit`, which choose an ordinal task and score unseen identifiers."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cuvee
from cuvee.estimators import ensemble_base

FAST_OPTIONS = {"effort": "fast", "n_jobs": 1, "cv": 2, "epochs": 2}


def make_repeated_identifier_table():
    rng = np.random.default_rng(0)
    patient_indices = np.arange(60).repeat(6)
    return {
        "patient_id": [f"p{index}" for index in patient_indices],
        "x": rng.normal(size=360),
        "y": rng.normal(size=60)[patient_indices] + 0.05 * rng.normal(size=360),
    }


def make_graded_table():
    x = np.random.default_rng(0).normal(size=200)
    return {"x": x, "y": np.digitize(x, [-1, 0, 1])}


@pytest.mark.filterwarnings("ignore::cuvee.TableWarning")
@pytest.mark.parametrize("make_table", [make_repeated_identifier_table, make_graded_table])
def test_every_fit_uses_the_executor(monkeypatch, make_table):
    executors = []
    open_runner = ensemble_base.open_runner

    def record_executor(thread_count, time_limit, progress_bar, executor):
        executors.append(executor)
        return open_runner(thread_count, time_limit, progress_bar, executor)

    monkeypatch.setattr(ensemble_base, "open_runner", record_executor)
    with ThreadPoolExecutor(1) as executor:
        cuvee.fit(make_table(), "y", executor=executor, **FAST_OPTIONS)
    assert executors == [executor] * 5  # two test splits, two extra fits and the final fit


@pytest.mark.filterwarnings("ignore::cuvee.TableWarning")
def test_the_unseen_identifier_score_is_of_tuned_models(monkeypatch):
    trial_counts = []
    fit_candidate_set = ensemble_base.BaseEnsembleEstimator.fit_candidate_set

    def record_trial_count(estimator, *arguments):
        fitted = fit_candidate_set(estimator, *arguments)
        trial_counts.append(len(fitted.trials_))
        return fitted

    monkeypatch.setattr(ensemble_base.BaseEnsembleEstimator, "fit_candidate_set", record_trial_count)
    result = cuvee.fit(make_repeated_identifier_table(), "y", trials=2, **FAST_OPTIONS)
    assert result.report.metrics["data"]["repeated_identifier"]["column"] == "patient_id"
    assert len(trial_counts) == 5
    assert all(trial_counts)
