"""Values that may identify individuals are stored only if they predict the target."""

import string
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import r2_score

from tests.support.commands import run_fit, run_predict
from tests.support.models import make_regressor
from tests.support.saved_models import score_on_test_split, serialize_model
from tests.support.text_samples import SIMILAR_WORDS

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

IDENTIFIER_FORMATS = {
    "numbered address": lambda index, name: f"person{index}@example.com",
    "named address": lambda index, name: f"{name}@{'gmail' if index % 2 else 'corp'}.com",
    "phone number": lambda index, name: f"(555) {200 + 7 * index % 700}-{1000 + 37 * index % 9000}",
    "name": lambda index, name: name.replace(".", " ").title(),
}
CODE_FORMATS = {
    "tokens": lambda index: f"V{index:05}",
    "integers": lambda index: 7919 * index + 13,
    "prose": lambda index: f"{SIMILAR_WORDS[index % 300]}{index} {SIMILAR_WORDS[index // 7 % 300]}{index}y",
}


def make_names(rng, name_count):
    """Return random names of the form "abcdef.ghijkl"."""
    letters = rng.choice(list(string.ascii_lowercase), (name_count, 2, 6))
    return [".".join(map("".join, words)) for words in letters]


def find_stored_texts(texts, content):
    """Return the `texts` that the bytes `content` contain, verbatim or as the normalized words of a term."""
    normalized = ["".join(letter if letter.isalnum() else " " for letter in text.lower()) for text in texts]
    bigrams = [" ".join(text.split()[:2]) for text in normalized if not text.startswith(" ")]
    return [text for text in {*texts, *bigrams} if text.encode() in content]


@pytest.mark.parametrize("identifier_type", IDENTIFIER_FORMATS)
@pytest.mark.parametrize(("customer_count", "dataframe_type"), [(30, pd.DataFrame), (400, pl.DataFrame)])
def test_identifiers_unrelated_to_the_target_are_not_stored(identifier_type, customer_count, dataframe_type):
    # The seed is fixed, since the significance tests admit an unrelated column in about 1% of random tables.
    rng = np.random.default_rng(0)
    format_identifier = IDENTIFIER_FORMATS[identifier_type]
    identifiers = [format_identifier(index, name) for index, name in enumerate(make_names(rng, customer_count))]
    x = rng.normal(size=4 * customer_count)
    y = x + rng.normal(size=len(x))

    model = make_regressor(effort="fast").fit(dataframe_type({"who": identifiers * 4, "x": x}), y)

    assert model.ignored_columns_ == ["who"]
    assert find_stored_texts(identifiers, serialize_model(model)) == []


def test_addresses_are_not_stored_if_another_customer_column_explains_the_target(rng, seed):
    addresses = [f"person{index}@example.com" for index in range(200)]
    incomes = np.tile(rng.normal(size=200), 5)
    table = pd.DataFrame({"contact": addresses * 5, "income": incomes, "x": rng.normal(size=1000)})
    # Each customer's noise is centered, so that it is not associated with the addresses by chance.
    noise = rng.normal(size=(5, 200))
    table["y"] = incomes + (noise - noise.mean(axis=0)).ravel()

    run_fit(table, "--effort=fast", f"--seed={seed}")

    assert find_stored_texts(addresses, Path("m/model.cuvee").read_bytes()) == []


def test_addresses_that_predict_the_target_are_used(rng, seed):
    addresses = [f"{name}@example.com" for name in make_names(rng, 200)]
    effects = rng.normal(size=200)
    table = {"contact": addresses * 8, "x": rng.normal(size=1600)}

    model = make_regressor(seed, effort="fast").fit(table, np.tile(effects, 8))

    assert model.score({"contact": addresses, "x": np.zeros(200)}, effects) > 0.85


def test_predictive_domain_is_used_without_storing_addresses(rng, seed):
    names = make_names(rng, 400)
    domains = ["gmail", "corp"] * 200
    addresses = [f"{name}@{domain}.com" for name, domain in zip(names, domains, strict=True)]
    effects = np.tile([0.0, 3.0], 200)
    table = {"contact": addresses[:300] * 4, "x": rng.normal(size=1200)}
    y = np.tile(effects[:300], 4) + rng.normal(size=1200)

    model = make_regressor(seed, effort="fast").fit(table, y)

    assert model.score({"contact": addresses[300:], "x": np.zeros(100)}, effects[300:]) > 0.9
    assert find_stored_texts(addresses, serialize_model(model)) == []


def test_contact_details_inside_prose_are_not_terms(rng, seed):
    names = make_names(rng, 100)
    phone_numbers = [str(1_000_000 + 7919 * index) for index in range(100)]
    labels = rng.integers(2, size=600)
    notes = [
        f"{'good' if label else 'awful'} call {index}, reach {names[index % 100]}@example.com"
        f" or 555-{phone_numbers[index % 100]}"
        for index, label in enumerate(labels)
    ]

    model = make_regressor(seed, effort="fast").fit({"note": notes}, labels)

    assert model.score({"note": notes}, labels) > 0.9
    assert find_stored_texts([*names, *phone_numbers], serialize_model(model)) == []


def test_rare_categories_are_dropped_while_frequent_predictive_ones_are_retained(rng, seed):
    owners = np.array([f"owner{index}x" for index in range(300)] * 2 + ["council", "state"] * 300)
    y = 5.0 * (owners == "state") + rng.normal(size=1200)

    model = make_regressor(seed, effort="fast").fit({"owner": owners}, y)

    assert model.predict({"owner": ["state", "council", "owner7x"]}) == pytest.approx([5, 0, 0], abs=0.5)
    assert b"owner7x" not in serialize_model(model)


@pytest.mark.parametrize("effort", ["fast", "default"])
@pytest.mark.parametrize("split_parameter", ["groups", "time"])
def test_table_of_only_unrelated_addresses_gives_a_constant_model(effort, split_parameter, rng, seed):
    table = {"who": [f"person{index % 100}@example.com" for index in range(400)]}
    y = rng.normal(size=400)

    model = make_regressor(seed, effort=effort).fit(table, y, **{split_parameter: np.arange(400) // 5})

    assert np.ptp(model.predict(table)) < 1e-6
    assert b"person" not in serialize_model(model)


@pytest.mark.parametrize("name", ["price_index", "sort key", "record"])
@pytest.mark.parametrize("row_count", [40, 40_000])
def test_measurement_named_like_an_identifier_is_used_only_if_predictive(name, row_count, rng, seed):
    table = {name: rng.choice(10**6, row_count, replace=False), "x": rng.normal(size=row_count)}
    model = make_regressor(seed, effort="fast")

    assert score_on_test_split(model, table, table[name] / 10**5) > 0.9
    assert model.fit(table, table["x"]).ignored_columns_ == [name]


def test_index_that_follows_the_row_order_is_ignored():
    rng = np.random.default_rng(0)
    table = {"batch_index": np.sort(rng.choice(10**6, 200, replace=False)), "x": rng.normal(size=200)}

    model = make_regressor(effort="fast").fit(table, np.arange(200))

    assert model.ignored_columns_ == ["batch_index"]


@pytest.mark.parametrize("dataframe_type", [pd.DataFrame, pl.DataFrame])
def test_frequent_categories_of_a_long_tailed_column_are_used(dataframe_type, rng, seed):
    is_unique = rng.random(2000) < 0.6
    codes = np.where(is_unique, 100 + np.arange(2000), rng.integers(4, size=2000))
    table = {"merchant": [f"M{code:05}" for code in codes], "x": rng.normal(size=2000)}
    y = np.where(is_unique, 15, 10.0 * codes)

    assert score_on_test_split(make_regressor(seed, effort="fast"), table, y, dataframe_type) > 0.95


@pytest.mark.parametrize("code_type", CODE_FORMATS)
@pytest.mark.parametrize("row_count", [40, 1000])
def test_presence_of_a_unique_code_is_used(code_type, row_count, rng, seed):
    is_present = rng.random(row_count) < 0.5
    codes = [CODE_FORMATS[code_type](index) if is_present[index] else None for index in range(row_count)]
    table = {"voucher_id": codes, "x": rng.normal(size=row_count)}
    y = 10.0 * is_present

    assert score_on_test_split(make_regressor(seed, effort="fast"), table, y) > 0.9
    predictions, _ = run_predict(pd.DataFrame(table))
    assert r2_score(y, predictions["prediction"]) > 0.9


def test_rare_categories_with_only_an_interaction_effect_are_retained(rng, seed):
    shop_indices = rng.integers(120, size=6000)
    side = rng.choice([-1, 1], 6000)
    table = {"shop": [f"S{index}" for index in shop_indices], "side": side, "x": rng.normal(size=6000)}
    shop_signs = rng.choice([-1.0, 1.0], 120)

    assert score_on_test_split(make_regressor(seed), table, shop_signs[shop_indices] * side) > 0.6


def test_binary_column_named_like_contact_details_is_an_ordinary_category():
    rng = np.random.default_rng(0)
    table = {"telephone": rng.choice(["yes", "none"], 100), "x": rng.normal(size=100)}

    assert make_regressor(effort="fast").fit(table, table["x"]).ignored_columns_ == []
