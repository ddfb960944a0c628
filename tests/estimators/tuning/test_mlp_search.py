"""Tuning an MLP estimator."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone

import cuvee
from tests.support.training_problems import make_interaction_problem


def make_search_case(name, seed):
    """Return an undersized estimator, features, a target and the further arguments of `tune`."""
    X, y = make_interaction_problem(seed)
    parameters = {"max_iter": 30, "random_state": seed}
    if name == "groups":
        return cuvee.MLPRegressor(hidden_layer_sizes=3, **parameters), X, y, {"groups": np.arange(len(X)) // 9}
    if name == "sparse_time":
        labels = np.where(y > 1, "a", "b")
        return cuvee.MLPClassifier(2, **parameters), sparse.csr_array(X), labels, {"time": np.arange(len(X))}
    validation = {"X_val": pl.DataFrame(X[:99]), "y_val": y[:99]}
    return cuvee.MLPRegressor("huber", 2, solver="lbfgs", **parameters), pl.DataFrame(X), y, validation


@pytest.mark.parametrize("case", ["groups", "sparse_time", "lbfgs_validation"])
def test_tuned_mlp_has_the_settings_of_the_best_trial(case, seed, tmp_path):
    estimator, X, y, fit_arguments = make_search_case(case, seed)
    tuned = cuvee.tune(estimator, X, y, trials=8, checkpoint=tmp_path, **fit_arguments)
    best_trial = max(tuned.trials_, key=lambda trial: trial.share)
    assert best_trial.loss == min(trial.loss for trial in tuned.trials_ if trial.state == "complete")
    assert best_trial.settings.items() <= tuned.get_params().items()
    assert tuned.score(X, y) > clone(estimator).fit(X, y).score(X, y) + 0.05

    tuned.save(tmp_path / "model.cuvee")
    assert cuvee.load(tmp_path / "model.cuvee").trials_ == tuned.trials_

    # The first trial is run again, so its duration differs.
    resumed = cuvee.tune(estimator, X, y, trials=8, checkpoint=tmp_path, **fit_arguments)
    assert resumed.trials_[1:] == tuned.trials_[1:]
