"""The classes and the class weights of `MLPClassifier`."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss, recall_score

from cuvee import CuveeError, MLPClassifier
from tests.support.training_problems import make_mlp_problem

X, CLASSES, _ = make_mlp_problem(seed=0)


def test_declared_classes_may_be_absent_from_the_target():
    model = MLPClassifier(classes=range(5), max_iter=2, random_state=0).fit(X, CLASSES)
    probabilities = model.predict_proba(X)
    assert model.classes_.tolist() == [0, 1, 2, 3, 4]
    assert probabilities.shape == (len(X), 5)
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_undeclared_class_raises():
    with pytest.raises(CuveeError, match=r"\[2\]"):
        MLPClassifier(classes=[0, 1]).fit(X, CLASSES)


def test_balanced_class_weights_raise_the_minority_recall(seed):
    X, y = make_classification(2000, 5, weights=[0.95], class_sep=0.5, random_state=seed)
    unweighted = MLPClassifier(max_iter=30, random_state=seed).fit(X, y)
    balanced = MLPClassifier(class_weight="balanced", max_iter=30, random_state=seed).fit(X, y)
    assert recall_score(y, balanced.predict(X)) > recall_score(y, unweighted.predict(X)) + 0.2


def test_validation_loss_uses_the_class_weights():
    X_val = X[:50]
    y_val = CLASSES[:50]
    model = MLPClassifier(max_iter=3, class_weight={0: 9}, random_state=0).fit(X, CLASSES, X_val=X_val, y_val=y_val)
    expected = log_loss(y_val, model.predict_proba(X_val), sample_weight=np.where(y_val == 0, 9, 1))
    assert model.validation_loss_curve_[-1] == pytest.approx(expected, rel=1e-4)
