"""The terms that a model learns from a text column, and those that it stores."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from tests.support.commands import save_for_commands
from tests.support.models import capture_messages, make_classifier, make_regressor
from tests.support.text_samples import FILLER_WORDS, make_job_titles, make_reviews


@pytest.mark.parametrize("dataframe_type", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(("row_count", "min_accuracy"), [(40, 0.9), (40_000, 0.95)])
def test_predictive_word_in_prose_is_learned(dataframe_type, row_count, min_accuracy, rng, seed):
    reviews, y = make_reviews(rng, row_count)
    test_reviews, y_test = make_reviews(rng, 200)
    X = dataframe_type({"review": reviews, "noise": rng.normal(size=row_count)})
    X_test = dataframe_type({"review": test_reviews, "noise": np.zeros(200)})
    model = make_classifier(seed, effort="fast").fit(X, y)

    y_pred, messages = capture_messages(lambda: model.predict(X_test))

    assert (y_pred == y_test).mean() > min_accuracy
    assert messages == ""


@pytest.mark.usefixtures("in_temporary_directory")
def test_term_in_fewer_than_three_rows_is_not_stored():
    rng = np.random.default_rng(0)
    reviews, labels = make_reviews(rng, 500)
    titles, salaries = make_job_titles(rng, 500)
    reviews[:6] = ["zzsecret", "zzsecret", "thrice", "thrice", "thrice", "zzsecret"]
    table = {"review": reviews, "job": ["zzsecret", "zzsecret", *titles[2:]]}
    weights = np.arange(500) != 5  # so the third "zzsecret" review does not count

    model = make_regressor(effort="fast").fit(table, salaries + 5 * labels, weights)

    save_for_commands(model)
    for content in (Path("m/model.cuvee").read_bytes(), pickle.dumps(model)):
        assert b"thrice" in content
        assert b"zzs" not in content


def test_term_limit_retains_the_predictive_terms(rng, seed, monkeypatch):
    monkeypatch.setattr("cuvee.features.term_projection_fitting._MAX_TERM_COUNT", 100)
    reviews, y = make_reviews(rng, 2000)

    model = make_classifier(seed, effort="fast").fit({"review": reviews}, y)

    assert len(model.ensemble_.schema.column_types["review"].terms) == 100
    assert model.score({"review": reviews}, y) > 0.99


@pytest.mark.parametrize("ordinal", [False, [5, 3, 1, 0, 2, 4, *range(6, 40)]], ids=["nominal", "ordinal"])
def test_each_of_many_classes_has_its_own_top_terms(ordinal, rng, seed):
    class_words = FILLER_WORDS[:40]
    y = np.arange(1600) % 40
    prefixes, _ = make_reviews(rng, 1600, "", "", filler_words=FILLER_WORDS[40:], word_count=4)
    X = {"t": [f"{prefix} {class_words[label]}" for prefix, label in zip(prefixes, y, strict=True)]}

    model = make_classifier(seed, effort="fast", ordinal=ordinal).fit(X, y)

    assert model.score(X, y) > 0.9
    top_terms = cuvee.evaluate(model, X, y).metrics["terms"]
    assert len(top_terms) == 12
    for class_terms in top_terms:
        assert class_words[class_terms["output"]] in class_terms["up"][0]
