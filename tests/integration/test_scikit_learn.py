"""The four estimators inside scikit-learn's checks, meta-estimators and parallel workers."""

import subprocess
import sys

import numpy as np
import pytest
import sklearn
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from cuvee import CuveeClassifier, CuveeRegressor, MLPClassifier, MLPRegressor
from cuvee.utils.threads import resolve_thread_count

ENSEMBLE_CLASSES = (CuveeRegressor, CuveeClassifier)
MLP_CLASSES = (MLPRegressor, MLPClassifier)


@pytest.fixture(params=ENSEMBLE_CLASSES + MLP_CLASSES)
def estimator(request, seed):
    if request.param in ENSEMBLE_CLASSES:
        return request.param(effort="fast", random_state=seed)
    return request.param(learning_rate_init=0.02, random_state=seed)


@pytest.fixture
def problem(estimator, rng):
    """Three features in descending order of importance, and a target for `estimator`."""
    X = rng.normal(size=(240, 3))
    y = X[:, 0] + np.sin(X[:, 1])
    return X, y > 0 if is_classifier(estimator) else y


def get_expected_failures(estimator):
    reason = "Repeating a row changes the batches and the folds. The engine's tests check weights at the gradient."
    return {f"check_sample_weight_equivalence_on_{layout}_data": reason for layout in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [CuveeRegressor(), CuveeClassifier(), MLPRegressor(), MLPClassifier()], expected_failed_checks=get_expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipeline_grid_search_and_permutation_importance(estimator, problem, seed):
    X, y = problem
    pipeline = Pipeline([("scaler", StandardScaler()), ("model", estimator)])
    assert cross_val_score(pipeline, X, y, cv=3).min() > 0.85

    search = GridSearchCV(pipeline, {"model__dropout": [0.0, 0.95]}, cv=2, n_jobs=2).fit(X, y)
    assert search.best_score_ > 0.85
    importances = permutation_importance(search, X, y, random_state=seed).importances_mean
    assert importances.argsort().tolist() == [2, 1, 0]


def test_stacking_and_calibration(estimator, problem):
    X, y = problem
    if is_classifier(estimator):
        meta_estimators = [StackingClassifier([("cuvee", estimator)], cv=2), CalibratedClassifierCV(estimator, cv=2)]
    else:
        meta_estimators = [StackingRegressor([("cuvee", estimator)], cv=2)]
    for meta_estimator in meta_estimators:
        assert meta_estimator.fit(X, y).score(X, y) > 0.9


def test_sample_weight_and_groups_are_routed(estimator, problem):
    X, y = problem
    row_indices = np.arange(len(X))
    weights = np.where(row_indices % 4 == 0, 0.0, 1.0)
    y_corrupted = np.where(weights, y, y[::-1])
    metadata = {"sample_weight": weights, "groups": row_indices // 3}
    with sklearn.config_context(enable_metadata_routing=True):
        estimator.set_fit_request(sample_weight=True)
        estimator.set_score_request(sample_weight=True)
        if isinstance(estimator, ENSEMBLE_CLASSES):
            estimator.set_fit_request(groups=True)
        scores = cross_validate(estimator, X, y_corrupted, cv=GroupKFold(2), params=metadata)
    assert scores["test_score"].min() > 0.85


@pytest.mark.parametrize(("n_jobs", "expected"), [(-1, 1), (None, 1), (3, 3)])
def test_thread_limit_of_a_joblib_worker_applies_unless_n_jobs_is_explicit(n_jobs, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert resolve_thread_count(n_jobs) == expected


def test_importing_cuvee_imports_no_numerical_library():
    code = "import sys, cuvee; print({'numpy', 'numba', 'sklearn', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
