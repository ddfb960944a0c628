"""Parsing and normalization neither discard nor merge values that predict the target."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cuvee
from tests.support.commands import run_command, run_fit
from tests.support.models import make_classifier, make_regressor
from tests.support.saved_models import score_on_test_split
from tests.support.text_samples import SIMILAR_WORDS

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.mark.parametrize(
    "word_pair",
    [("A+", "A-"), ("A", "A-"), ("C++", "C#"), ("C", "C++"), ("<5", ">5"), ("-5", "5"), ("ピザ", "ビザ"), ("má", "mà")],
)
def test_words_that_differ_in_a_sign_or_a_diacritic_stay_distinct(word_pair, rng, seed):
    labels = rng.integers(2, size=600)
    texts = [" ".join([*rng.choice(SIMILAR_WORDS, 3), word_pair[label], rng.choice(SIMILAR_WORDS)]) for label in labels]

    assert score_on_test_split(make_classifier(seed, effort="fast"), {"note": texts}, labels) > 0.95


def test_text_categories_that_differ_in_a_sign_stay_distinct(rng, seed):
    grades = ["AA+", "AA", "AA-", "A+", "A", "A-", "BBB+", "BBB", "BBB-"]
    names = [f"{issuer} bond {grade}" for issuer in ("Utility", "Council", "Treasury") for grade in grades]
    name_indices = rng.integers(len(names), size=600)
    grade_indices = name_indices % len(grades)

    model = make_regressor(seed, effort="fast").fit({"security": np.take(names, name_indices)}, grade_indices)

    assert model.predict({"security": names[:3]}) == pytest.approx([0, 1, 2], abs=0.3)


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda doses: doses + 1, id="row numbers"),
        pytest.param(lambda doses: [f"{dose:05}" for dose in doses], id="zero-padded"),
        pytest.param(pd.Categorical, id="categorical"),
    ],
)
def test_column_declared_numeric_is_used_as_numbers(convert, rng, seed):
    doses = rng.permutation(400)
    X = pd.DataFrame({"dose": convert(doses), "x": rng.normal(size=400)})
    y = 100 - 0.05 * doses
    table = X.assign(y=y)

    assert make_regressor(seed, effort="fast").fit(X, y).ignored_columns_ == ["dose"]
    assert score_on_test_split(make_regressor(seed, effort="fast", numeric=["dose"]), X, y) > 0.98
    metrics, _ = run_fit(table, "--effort=fast", "--cv=2", "--numeric", "dose", f"--seed={seed}")
    assert metrics["test"]["r2"] > 0.98
    assert cuvee.fit(table, "y", effort="fast", cv=2, numeric="dose").model.ignored_columns_ == []


def test_invalid_numeric_declaration_is_rejected():
    table = pd.DataFrame({"town": ["Oslo", "Rome"] * 20, "y": np.random.default_rng(0).normal(size=40)})
    table.to_csv("t.csv", index=False)

    with pytest.raises(cuvee.CuveeError, match="'town' is declared numeric"):
        make_regressor(numeric="town").fit(table, table["y"])
    with pytest.raises(cuvee.CuveeError, match="both numeric and"):
        make_regressor(numeric="y", text="y").fit(table, table["y"])
    result = run_command("fit", "t.csv", "--target=y", "--numeric=twn")
    assert "--numeric: there is no column 'twn'" in result.stderr


def test_read_table_retains_words_among_numbers_unless_they_are_missing_markers():
    numeric_rows = [f"{index},125;{index};{index:05}" for index in range(1, 30)]
    word_rows = ["free;unknown;7", "unlimited;;7"] * 3
    Path("t.csv").write_text("\n".join(["fee;age;dose", "0,5;1;1", *numeric_rows, *word_rows]))

    table = cuvee.read_table("t.csv", numeric="dose")

    assert table.gather([1, -2, -1]).rows() == [("1.1250", 1, 1), ("free", None, 7), ("unlimited", None, 7)]


def test_words_and_numbers_in_a_target_are_all_classes():
    labels = np.array([*map(str, range(1, 23)), *"ABCDE"])
    label_indices = np.arange(540) % len(labels)
    table = {"x": label_indices + np.random.default_rng(0).normal(size=540) / 9, "y": labels[label_indices]}

    result = cuvee.fit(table, "y", effort="fast", cv=2)

    assert sorted(result.model.classes_) == sorted(labels)
