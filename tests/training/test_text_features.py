"""Which text columns get features, and what those features may be computed from."""

import string

import numpy as np
import pandas as pd
import pytest

from cuvee.training import preprocessing
from cuvee.training.text_features import fit_text_features
from tests.support.models import capture_messages, make_regressor
from tests.support.saved_models import score_on_test_split
from tests.support.text_samples import (
    FILLER_WORDS,
    SIMILAR_WORDS,
    make_reviews,
    make_tokens,
    make_uninformative_reviews,
)

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

UNINFORMATIVE_COLUMNS = {
    "random words": lambda rng: make_uninformative_reviews(rng, 600),
    "random tokens": lambda rng: make_tokens(rng, string.ascii_uppercase, length=8, row_count=600),
    "serial numbers": lambda rng: [f"{rng.choice(['web', 'shop'])}-{row:05}" for row in range(600)],
    "serial numbers in prose": lambda rng: [
        f"Order {row + 1000} for {rng.choice(FILLER_WORDS[:30])}" for row in range(600)
    ],
}


@pytest.mark.parametrize("column_type", UNINFORMATIVE_COLUMNS)
def test_uninformative_text_is_ignored_even_in_a_table_sorted_by_the_target(column_type, rng, seed):
    table = {"t": UNINFORMATIVE_COLUMNS[column_type](rng), "x": rng.normal(size=600)}

    model, messages = capture_messages(lambda: make_regressor(seed, effort="fast").fit(table, range(600)))

    assert model.ignored_columns_ == ["t"]
    assert "Ignored 't'" in messages


def test_uninformative_text_changes_no_prediction_even_among_duplicate_rows(rng, seed):
    X = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcy")).iloc[np.arange(600) // 2]
    y = X.pop("y") + X["a"]
    X_with_text = X.assign(words=make_uninformative_reviews(rng, 600))

    baseline = make_regressor(seed, effort="fast").fit(X, y)
    model = make_regressor(seed, effort="fast").fit(X_with_text, y)

    np.testing.assert_array_equal(model.predict(X_with_text), baseline.predict(X_with_text))


def test_text_is_used_alongside_a_much_stronger_numeric_column(rng, seed):
    reviews, labels = make_reviews(rng, 1200)
    X = pd.DataFrame({"review": reviews, "x": rng.normal(size=1200)})
    y = labels + 20 * X["x"].to_numpy()

    model = make_regressor(seed).fit(X[:900], y[:900])

    # Without the text, every absolute error would be about 0.5.
    assert np.median(np.abs(model.predict(X[900:]) - y[900:])) < 0.2


@pytest.mark.parametrize("effort", ["fast", "default"])
@pytest.mark.parametrize("main_effect", [0.0, 2.0])
@pytest.mark.parametrize("side_type", ["category", "number"])
def test_words_with_only_an_interaction_effect_are_used(effort, main_effect, side_type, rng, seed):
    direction, side, urgency = rng.choice([-1, 1], size=(3, 1600))
    direction_words = np.where(direction > 0, "rising", "falling")
    urgency_words = np.where(urgency > 0, "now", "later")
    notes = [
        " ".join([*rng.choice(SIMILAR_WORDS, 12), direction_word, urgency_word])
        for direction_word, urgency_word in zip(direction_words, urgency_words, strict=True)
    ]
    sides = np.where(side > 0, "buy", "sell") if side_type == "category" else side * rng.uniform(1, 2, 1600)
    table = {"note": notes, "side": sides, "x": rng.normal(size=1600)}
    y = direction * side + main_effect * urgency

    assert score_on_test_split(make_regressor(seed, effort=effort), table, y) > 0.9


def compute_training_scores(texts, y, seed, **fit_parameters):
    """Fit a model, and return the first text feature of each training row, as the members receive it."""
    calls = []

    def record_text_features(*arguments, **keyword_arguments):
        calls.append(fit_text_features(*arguments, **keyword_arguments))
        return calls[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preprocessing, "fit_text_features", record_text_features)
        make_regressor(seed, effort="fast", text="t").fit({"t": texts}, y, **fit_parameters)
    (result,) = calls[0]
    return result.projection.training_values[0]


def test_training_scores_leak_neither_their_row_nor_their_group_nor_the_future(rng, seed):
    person_indices = np.arange(1500) // 5
    reviews, _ = make_reviews(rng, 1500, word_count=3)
    texts = [f"{FILLER_WORDS[index]} {review}" for index, review in zip(person_indices, reviews, strict=True)]
    noise = rng.normal(size=1500)
    person_effects = rng.normal(size=300)[person_indices]

    def compute_correlation(y, rows=slice(None), **fit_parameters):
        scores = compute_training_scores(texts, y, seed, **fit_parameters)
        return np.corrcoef(scores[rows], y[rows])[0, 1]

    assert compute_correlation(noise) < 0.1
    assert compute_correlation(person_effects) > 0.4
    assert compute_correlation(person_effects, groups=person_indices) < 0.15
    assert compute_correlation(person_effects, time=person_indices) < 0.15
    # Every person has a row in each period, so the rows of the last period can be scored from earlier ones.
    periods = np.arange(1500) % 5
    assert compute_correlation(person_effects, periods == 4, time=periods) > 0.4
