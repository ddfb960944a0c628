"""Class weights follow scikit-learn's rules."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import cuvee
from tests.support.models import make_classifier
from tests.support.training_problems import make_quadratic_problem

X, Y = make_quadratic_problem(seed=0)
CLASSES = np.digitize(Y, [0, 2])
CLASSIFIERS = pytest.mark.parametrize(
    "estimator",
    [make_classifier(effort="fast", learners="ridge"), cuvee.MLPClassifier(max_iter=2, random_state=0)],
    ids=["ensemble", "mlp"],
)


def fit_with_class_weight(estimator, class_weight):
    return clone(estimator).set_params(class_weight=class_weight).fit(X, CLASSES)


@CLASSIFIERS
def test_weight_of_an_absent_class_is_ignored_if_every_class_has_a_weight(estimator):
    weights = {0: 1, 1: 1, 2: 5}
    extended_weights = weights | {3: 10}
    assert fit_with_class_weight(LogisticRegression(), extended_weights).classes_.tolist() == [0, 1, 2]
    expected = fit_with_class_weight(estimator, weights).predict_proba(X)
    np.testing.assert_array_equal(fit_with_class_weight(estimator, extended_weights).predict_proba(X), expected)


@CLASSIFIERS
def test_weight_of_an_absent_class_raises_if_a_class_has_no_weight(estimator):
    misspelled_weights = {0: 1, 1: 1, 3: 5}
    with pytest.raises(ValueError, match="not in class_weight"):
        fit_with_class_weight(LogisticRegression(), misspelled_weights)
    with pytest.raises(cuvee.CuveeError, match=r"\[3\].*omits.*\[2\]"):
        fit_with_class_weight(estimator, misspelled_weights)


@pytest.mark.parametrize("class_weight", ["c=5", {"c": 5}])
def test_class_weight_applies_to_a_class_that_the_training_split_lacks(class_weight):
    labels = np.where(X[:, 0] > 0, "a", "b").tolist()
    labels[-1] = "c"
    table = {"day": np.arange(len(X)), "x": X[:, 0], "y": labels}
    result = cuvee.fit(table, "y", effort="fast", time="day", class_weight=class_weight)
    assert result.model.class_weight == {"a": 1, "b": 1, "c": 5}
