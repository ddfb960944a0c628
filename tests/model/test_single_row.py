"""A single row gets the same prediction as it would in a batch, in any input format."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from cuvee.features.transformers.arithmetic import ArithmeticFeature
from cuvee.features.transformers.category_interaction import CategoryInteraction
from cuvee.features.transformers.whitened_pca import WhitenedPCA
from tests.support.models import capture_messages, make_classifier, make_regressor

ROW_COUNT = 600


def make_shops(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "area": rng.uniform(1, 9, ROW_COUNT).round(2),
            "staff": np.where(rng.random(ROW_COUNT) < 0.1, np.nan, rng.integers(1, 30, ROW_COUNT)),
            "is_open": rng.random(ROW_COUNT) < 0.5,
            "kind": rng.choice(["bar", "café", "shop", None], ROW_COUNT),
            "town": [f"T{code}" for code in rng.integers(40, size=ROW_COUNT)],
            "name": [f"N{row}" for row in range(ROW_COUNT)],
        }
    )
    town_codes = X["town"].str[1:].astype(int)
    sales = X["area"] * X["staff"].fillna(9) / 9 + X["is_open"] + (X["kind"] == "bar") + town_codes / 9
    return X, sales.to_numpy()


SHOPS, SALES = make_shops(seed=0)
TASKS = {
    "regression": (make_regressor, SALES),
    "two targets": (make_regressor, np.c_[SALES, SALES**2]),
    "binary": (make_classifier, SALES > 9),
    "multiclass": (make_classifier, np.digitize(SALES, [5, 9, 15])),
}
# The learners are interleaved, so that the members of one type are not contiguous.
RECIPES = [
    {"learner": "trees", "trees": 30, "depth": 2},
    {"epochs": 3, "width": 40},
    {"learner": "trees", "trees": 20, "depth": 5},
    {"learner": "ridge", "units": 0},
    {"learner": "ridge", "units": 9},
    {"epochs": 3, "depth": 2},
]


@pytest.fixture(scope="module", params=TASKS)
def model(request):
    """An ensemble with every type of member and of engineered feature."""
    make_model, y = TASKS[request.param]
    transformers = [
        ArithmeticFeature("area", "/", "staff"),
        CategoryInteraction("kind", "town"),
        WhitenedPCA(["area", "staff"], np.array([[5.0, 15], [1, 1], [9, 29]]), np.array([[0.3, 0.1], [0.2, -0.1]])),
    ]
    proposals = [[(transformers, np.inf)]]
    with mock.patch("cuvee.training.feature_selection.propose_engineered_features", return_value=proposals):
        model = make_model(recipes=[recipe | {"share": 1} for recipe in RECIPES]).fit(SHOPS, y)
    assert list(map(type, model.ensemble_.encoder.transformers[-3:])) == list(map(type, transformers))
    assert len(model.ensemble_.get_learner_weights()) == 3
    return model


@pytest.fixture
def predict(model):
    return getattr(model, "predict_proba", model.predict)


def test_every_format_of_a_single_row_matches_the_batch(model, predict):
    batch = SHOPS[:60].astype(object).where(SHOPS[:60].notna(), None)
    expected = predict(batch)

    for index, record in enumerate(batch.to_dict("records")):
        assert model.ensemble_.predict_single_row(record) is not None, "the row must take the fast path"
        values = list(record.values())
        for row in (record, [record], [values], np.array([values], object), SHOPS[index : index + 1]):
            np.testing.assert_allclose(predict(row), expected[index : index + 1], rtol=1e-14)


@pytest.mark.parametrize(
    "changes",
    [
        {"area": 30},
        {"area": 9.5},
        {"area": "4,5"},
        {"area": np.inf},
        {"kind": " Bar"},
        {"town": "new"},
        {"staff": 10**20},
    ],
    ids=str,
)
def test_out_of_distribution_value_gives_the_same_result_and_messages_as_in_a_batch(predict, changes):
    record = SHOPS.iloc[0].to_dict() | changes

    row_result, row_messages = capture_messages(lambda: predict(record))
    batch_result, batch_messages = capture_messages(lambda: predict([record, record]))

    assert row_messages == batch_messages.replace("2 of 2", "1 of 1")
    if batch_result is None:
        assert row_result is None
    else:
        np.testing.assert_allclose(row_result, batch_result[:1], rtol=1e-14, equal_nan=False)


def test_concurrent_predictions_share_no_buffers(predict):
    with ThreadPoolExecutor(4) as executor:
        predictions = list(executor.map(predict, SHOPS.to_dict("records")))

    np.testing.assert_allclose(np.concatenate(predictions), predict(SHOPS), rtol=1e-14)


def test_copied_and_pickled_ensembles_predict_from_their_own_buffers(model):
    ensemble = model.ensemble_
    first_record, second_record = SHOPS[:2].to_dict("records")
    expected = ensemble.predict_single_row(first_record)
    ensemble.predict_single_row(second_record)  # so that a stale buffer would hold a different row

    for ensemble_copy in (copy.deepcopy(ensemble), pickle.loads(pickle.dumps(ensemble))):
        np.testing.assert_array_equal(ensemble_copy.predict_single_row(first_record), expected)


def test_dict_of_ignored_columns_is_a_batch_and_not_a_single_row():
    y = np.arange(9)
    model = make_regressor(effort="fast").fit({"a": [1] * 9}, y)

    assert model.predict({"a": [1, 1, 1]}).tolist() == pytest.approx([y.mean()] * 3, abs=0.5)
