"""Text columns, from type inference to training, the commands and ONNX export."""

import json
import string
import unicodedata
import uuid

import numpy as np
import onnx
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import r2_score

import cuvee
from cuvee.data.io import reader
from cuvee.data.schema.inference import infer_table
from cuvee.features.transformers.term_projection import TermProjection
from tests.support.commands import run_command, run_fit, run_predict
from tests.support.models import make_classifier, make_regressor, predict_with_onnx
from tests.support.text_samples import FILLER_WORDS, make_job_titles, make_reviews, make_tokens

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

CHINESE_CHARACTERS = "的一是不了人我在有他这中大来上"
NUMBERED_WORDS = [f"w{index}" for index in range(99)]
PREFIXED_SERIAL_NUMBERS = [f"{FILLER_WORDS[row % 9][:3]}-{row:05}" for row in range(600)]
GRADES = [f"{letter}B{sign}" for letter in "ABCDEFGHIJKL" for sign in ("+", "-", "")]

# Rewrites of a text that normalization undoes.
TEXT_VARIANTS = [
    str.upper,
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: text.replace("é", "e").replace("o", "ö"),
    lambda text: f' "{text.replace(" ", ",  ")}!?"\n',
    lambda text: text.replace(" ", "\xa0\u2014").replace("a", "\uff41"),
]


@pytest.mark.parametrize(
    ("name", "make_values", "expected_type"),
    [
        ("review", lambda rng: make_reviews(rng, 600)[0], "text"),
        ("review", lambda rng: make_reviews(rng, 12)[0], "text"),
        ("note", lambda rng: ["No comment"] * 5000 + make_reviews(rng, 100)[0], "text"),
        ("note", lambda rng: make_reviews(rng, 600, "w1", "w2", NUMBERED_WORDS)[0], "text"),
        ("note", lambda rng: make_tokens(rng, CHINESE_CHARACTERS, 12, 600), "text"),
        ("job", lambda rng: list(make_job_titles(rng, 2000)[0]), "text"),
        ("town", lambda rng: list(rng.choice(FILLER_WORDS, 1500)), "text"),
        ("item", lambda rng: PREFIXED_SERIAL_NUMBERS, "text"),
        ("item_id", lambda rng: PREFIXED_SERIAL_NUMBERS, "category"),
        ("town", lambda rng: list(rng.choice(FILLER_WORDS[:40], 1500)), "category"),
        ("job", lambda rng: list(make_job_titles(rng, 20)[0]) * 9, "category"),
        ("shop", lambda rng: [f"Shop {row % 200}" for row in range(600)], "category"),
        ("grade", lambda rng: GRADES * 5, "category"),
        ("order", lambda rng: [f"ORD-{row:06}" for row in range(600)], "category"),
        ("order", lambda rng: [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(600)], "category"),
        ("order", lambda rng: make_tokens(rng, "0123456789abcdef", 12, 600), "category"),
        ("order", lambda rng: make_tokens(rng, string.ascii_letters + string.digits, 22, 600), "category"),
    ],
)
def test_text_is_distinguished_from_categories_and_identifiers(name, make_values, expected_type, rng):
    values = make_values(rng)
    pd.DataFrame({name: values, "y": range(len(values))}).to_csv("t.csv", index=False)

    for dataframe_type in (pd.DataFrame, pl.DataFrame):
        assert infer_table(dataframe_type({name: values})).schema.column_types[name].name == expected_type
    inspection = json.loads(run_command("inspect", "t.csv", "--json").stdout)
    assert inspection["columns"][0]["type"] == expected_type
    assert cuvee.read_table("t.csv")[name].to_list() == values


@pytest.mark.parametrize(
    ("positive_word", "negative_word", "filler_words"),
    [
        pytest.param("好吃", "吃好", list(CHINESE_CHARACTERS), id="Chinese"),
        pytest.param("อร่อย", "แย่มาก", ["ร้าน", "นี้", "อาหาร", "ราคา", "บริการ"], id="Thai"),
    ],
)
@pytest.mark.parametrize("word_count", [8, 60])
def test_language_without_spaces_is_learned(positive_word, negative_word, filler_words, word_count, rng, seed):
    reviews, y = make_reviews(rng, 900, positive_word, negative_word, filler_words, word_count, separator="")
    X = pl.DataFrame({"review": reviews[:700]})

    model = make_classifier(seed, effort="fast").fit(X, y[:700])

    assert model.score({"review": reviews[700:]}, y[700:]) > 0.95
    model.to_onnx("m.onnx")
    np.testing.assert_allclose(predict_with_onnx("m.onnx", X), model.predict_proba(X), atol=1e-3)


def test_job_title_is_encoded_as_both_a_category_and_text(rng, seed):
    titles, salaries = make_job_titles(rng, 3000)
    salaries[titles == "Junior Clerk"] += 6  # an effect that neither word has alone
    is_train = ~np.isin(titles, ["Chief Cook", "Trainee Judge"])

    model = make_regressor(seed).fit({"job": titles[is_train]}, salaries[is_train])

    expected = {"Junior Clerk": 6, "Chief Cook": 7, "Trainee Judge": 3, "Cheif Guard": 10, "Deputy Guardd": 9}
    np.testing.assert_allclose(model.predict({"job": list(expected)}), list(expected.values()), atol=1.8)
    assert model.predict({"job": "Junior Clerk"}) == pytest.approx(6, abs=0.15)
    encoder = model.ensemble_.encoder
    assert [category_encoder.column for category_encoder in encoder.category_encoders] == ["job"]
    assert [projection.column for projection in encoder.find_transformers(TermProjection)] == ["job"]


@pytest.mark.parametrize("effort", ["fast", "default"])
def test_case_accents_and_punctuation_are_normalized_in_python_and_onnx(effort):
    rng = np.random.default_rng(0)
    reviews, labels = make_reviews(rng, 800)
    titles, salaries = make_job_titles(rng, 800)
    X = pl.DataFrame({"review": reviews, "job": titles, "x": rng.normal(size=800)})
    model = make_regressor(effort=effort).fit(X, salaries + 3 * labels)
    model.to_onnx("m.onnx")
    onnx.checker.check_model(onnx.load("m.onnx"), full_check=True)
    edge_cases = pl.DataFrame(
        {"review": ["", "NA", "!!", "💥 ж", "awful " * 900], "job": ["?", "", "Chief", "x" * 99, "None"], "x": 0.0}
    )
    X_test = pl.concat([X[:50], edge_cases])
    expected = model.predict(X_test)

    for rewrite_text in TEXT_VARIANTS:
        rewritten = X[:50].with_columns(pl.col(pl.String).map_elements(rewrite_text, pl.String))
        np.testing.assert_array_equal(model.predict(rewritten), expected[:50])
        np.testing.assert_allclose(predict_with_onnx("m.onnx", rewritten), expected[:50], atol=0.02)
    for rows in (slice(None), slice(50, 51)):
        np.testing.assert_allclose(predict_with_onnx("m.onnx", X_test[rows]), expected[rows], atol=0.02)


def make_coded_table(rng):
    """Return a table whose target is given by the first digit of a six-digit code."""
    codes = [f"{row % 7}{rng.integers(10**5):05}" for row in range(700)]
    titles, _ = make_job_titles(rng, 700)
    return pd.DataFrame({"code": codes, "job": titles, "y": np.arange(700) % 7 + 0.5})


def test_text_and_categorical_options_override_type_inference(rng, seed):
    table = make_coded_table(rng)

    model = make_regressor(seed, effort="fast", text=[0], categorical="job").fit(table[["code", "job"]], table["y"])
    metrics, _ = run_fit(table, "--effort=fast", "--text", "code", "--categorical", "job", f"--seed={seed}")

    assert [column_type.name for column_type in model.ensemble_.schema.column_types.values()] == ["text", "category"]
    assert metrics["test"]["r2"] > 0.8
    assert cuvee.load("m").text == ["code"]


def test_text_option_with_an_unknown_column_is_rejected():
    table = make_coded_table(np.random.default_rng(0))
    table.to_csv("train.csv", index=False)

    assert "--text: there is no column 'cod'" in run_command("fit", "train.csv", "--target=y", "--text=cod").stderr
    with pytest.raises(cuvee.CuveeError, match="text: there is no column 'cod'"):
        make_regressor(text=["cod"]).fit(table, table["y"])


@pytest.mark.parametrize("row_count", [40, 3000])
def test_commands_fit_report_stream_explain_and_export_text(row_count, rng, seed, monkeypatch):
    # The negative word needs escaping both in a CSV file, as a formula, and in HTML.
    reviews, labels = make_reviews(rng, row_count, negative_word="=<awful>")
    table = pd.DataFrame({"review": reviews, "x": rng.normal(size=row_count), "y": np.where(labels, "yes", "no")})

    metrics, _ = run_fit(table, "--effort=fast", "--positive=no", f"--seed={seed}")
    (top_terms,) = metrics["terms"]
    assert top_terms["column"] == "review"
    assert top_terms["output"] == "no"
    assert "awful" in " ".join(top_terms["up"][:3])
    assert top_terms["down"][0] == "delicieux"
    assert metrics["importance"][0]["column"] == "review"
    assert metrics["test"]["accuracy"] > 0.85

    expected = cuvee.load("m").predict_proba(table)[:, 1]
    monkeypatch.setattr(reader, "CHUNK_BYTE_COUNT", 2000)
    predictions, _ = run_predict(table, "--explain")
    np.testing.assert_allclose(predictions["probability_yes"], expected, atol=1e-6)
    assert predictions["review"].str.lstrip("'").tolist() == reviews
    assert (predictions["reason_1"] == "review").mean() > 0.4

    assert run_command("export", "m", "--out", "m.onnx").returncode == 0
    probabilities = predict_with_onnx("m.onnx", pl.DataFrame(table.to_dict("list")))
    np.testing.assert_allclose(probabilities[:, 1], expected, atol=1e-3)

    html = cuvee.evaluate(cuvee.load("m"), table, table["y"]).to_html()
    assert "terms in review" in html
    assert "<awful" not in html


def test_target_leakage_is_reported_for_a_label_in_the_text_but_not_for_a_sorted_table(rng, seed):
    reviews, labels = make_reviews(rng, 1500)
    noisy_labels = labels ^ (rng.random(1500) < 0.25)
    table = pd.DataFrame({"review": reviews, "y": noisy_labels}).sort_values("y")

    metrics, _ = run_fit(table, "--effort=fast", f"--seed={seed}")
    assert metrics["data"]["giveaway_columns"] == []

    metrics, _ = run_fit(table.assign(y=labels[table.index]), "--effort=fast", f"--seed={seed}")
    assert metrics["data"]["giveaway_columns"] == ["review"]


def test_several_targets_are_learned_from_text_independently_of_the_thread_count(rng, seed):
    reviews, labels = make_reviews(rng, 900)
    titles, salaries = make_job_titles(rng, 900)
    X = pd.DataFrame({"review": reviews, "job": titles})
    Y = np.c_[labels, salaries]

    serial_predictions = make_regressor(seed, effort="fast", n_jobs=1).fit(X, Y).predict(X)
    parallel_predictions = make_regressor(seed, effort="fast", n_jobs=2).fit(X, Y).predict(X)

    np.testing.assert_array_equal(parallel_predictions, serial_predictions)
    assert r2_score(Y, serial_predictions, multioutput="raw_values").min() > 0.9
