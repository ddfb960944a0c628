"""Every type of member, through training, the model file and ONNX."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuvee
from cuvee.training.learners.registry import LEARNERS
from tests.support.models import make_classifier, make_regressor, predict_with_onnx
from tests.support.samples import SHOPS, TARGETS

MODEL_FACTORY_BY_TARGET = {
    "sales": make_regressor,
    ("sales", "grade"): make_regressor,
    "grade": partial(make_classifier, ordinal=True),
    "level": make_classifier,
    "is_busy": make_classifier,
    ("is_busy", "is_large"): make_classifier,
}
RECIPES = [*({"learner": learner.name} for learner in LEARNERS), {"learner": "ridge", "units": 9}]


def predict_values_or_probabilities(model, table):
    return getattr(model, "predict_proba", model.predict)(table)


@pytest.mark.parametrize("recipe", RECIPES, ids=str)
@settings(max_examples=10)
@given(
    target=st.sampled_from(list(MODEL_FACTORY_BY_TARGET)),
    columns=st.lists(st.sampled_from(SHOPS.columns[1:]), min_size=1, unique=True),
    row_count=st.sampled_from([40, 400]),
    random_state=st.integers(0, 99),
)
def test_member_predictions_agree_across_thread_counts_saving_and_onnx(
    tmp_path_factory, recipe, target, columns, row_count, random_state
):
    table = SHOPS[columns]
    directory = tmp_path_factory.mktemp("member")

    def fit_model(n_jobs):
        estimator = MODEL_FACTORY_BY_TARGET[target](random_state, recipes=[recipe], n_jobs=n_jobs)
        return estimator.fit(table[:row_count], TARGETS[target][:row_count])

    model = fit_model(n_jobs=1)
    expected = predict_values_or_probabilities(model, table)
    assert np.array_equal(predict_values_or_probabilities(fit_model(n_jobs=3), table), expected)

    model.save(directory / "model.cuvee")
    assert np.array_equal(predict_values_or_probabilities(cuvee.load(directory / "model.cuvee"), table), expected)

    model.to_onnx(directory / "model.onnx")
    assert predict_with_onnx(directory / "model.onnx", table) == pytest.approx(expected, rel=1e-4, abs=1e-4)
