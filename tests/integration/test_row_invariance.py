"""A row's prediction is the same as a dict, as a list, in any batch and in ONNX.

A dict or a list may take the single-row fast path, but only if every column's type allows it. A date or a percentage
does not, so the tables without them are the ones that test that path.
"""

import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuvee
from tests.support.models import capture_messages, make_regressor

ROW_COUNT = 900
SPECIES = ["Oak", "Élan", "Straße", "red pine", "a.b (c)", "007", "1.50", "yes", "NA", "Ash", "ASH", ""]
WORDS = ["good", "awful", "C++", "C#", "A+", "A-", "ピザ", "ビザ", "well-made", "dry", "oak", "sweet"]
TITLES = [f"{rank} {word}" for rank in ("Junior", "Senior", "Chief") for word in WORDS]
REVIEW_EXTREMES = [" ".join(WORDS[:6]), " ".join(WORDS[6:])]  # their targets differ by 1.8
FIRST_DATE = pd.Timestamp("2022-01-01")
ONNX_DTYPES = {"tensor(double)": float, "tensor(string)": object}


class TrainedModel(NamedTuple):
    model: cuvee.CuveeRegressor
    table: pd.DataFrame
    onnx_path: Path


class Value(NamedTuple):
    """One value, as `predict` takes it and as the ONNX graph takes it."""

    python: Any
    onnx: float | str


def make_training_data():
    """Return a table with a column of every type, and a table of each column's contribution to the target."""
    rng = np.random.default_rng(0)
    names = [name for name in STRATEGIES_BY_COLUMN if name != "review"]
    effects = pd.DataFrame(rng.random((len(names), ROW_COUNT)).T, columns=names)
    fee_codes = rng.choice(3, ROW_COUNT, p=[0.8, 0.1, 0.1])
    word_indices = rng.integers(len(WORDS), size=(ROW_COUNT, 6))
    dates = FIRST_DATE + pd.to_timedelta((700 * effects["date"]).astype(int), "D")
    table = pd.DataFrame(
        {
            "fraction": effects["fraction"],
            "percentage": [f"{60 * value:.1f}%" for value in effects["percentage"]],
            "amount": [f"{9000 * value:,.2f}" for value in effects["amount"]],
            "date": dates.dt.strftime("%d/%m/%Y"),
            "fee": [
                [f"{90 * value:.1f}", "free", "unlimited"][code]
                for value, code in zip(effects["fee"], fee_codes, strict=True)
            ],
            "is_open": effects["is_open"] > 0.5,
            "species": [SPECIES[int(len(SPECIES) * value)] for value in effects["species"]],
            "shop": [f"Shop {int(60 * value)}" for value in effects["shop"]],
            "title": [TITLES[int(len(TITLES) * value)] for value in effects["title"]],
            "review": [" ".join(np.take(WORDS, indices)) for indices in word_indices],
            "voucher": [f"V{index:05}" if value > 0.5 else None for index, value in enumerate(effects["voucher"])],
            "mass": [f"{50 * value:.1f} kg" for value in effects["mass"]],
        }
    )
    return table, effects.assign(fee=effects["fee"] + fee_codes, review=word_indices.sum(axis=1) / 20)


@st.composite
def draw_text_variant(draw, texts):
    """Draw one of `texts` in any letter case, Unicode normalization form and padding."""
    change_case = draw(st.sampled_from([str, str.upper, str.lower, str.swapcase]))
    text = change_case(draw(st.sampled_from(texts)))
    text = unicodedata.normalize(draw(st.sampled_from(["NFC", "NFD"])), text)
    padding = st.text(" \t\xa0\u3000", max_size=3)
    text = draw(padding) + text + draw(padding)
    return Value(text, text)


def draw_formatted_number(numbers, *formatters):
    """Return a strategy for one of `numbers` converted by one of `formatters`, or a missing value."""
    values = st.builds(
        lambda number, format_number: Value(format_number(number), float(number)), numbers, st.sampled_from(formatters)
    )
    return values | st.just(Value(None, np.nan))


def make_date_formatter(date_format):
    return lambda seconds: pd.Timestamp(seconds, unit="s").strftime(date_format)


FRACTIONS = st.integers(0, 99).map(lambda number: number / 1000)
TIMESTAMPS = st.integers(0, 900).map(lambda day: FIRST_DATE.timestamp() + 86_400 * day)
NUMERIC_FEES = st.integers(0, 99).map(lambda fee: Value(fee, str(fee)))
STRATEGIES_BY_COLUMN = {
    "fraction": draw_formatted_number(FRACTIONS, float, "{:.1%}".format, "{:.4f}".format),
    "percentage": draw_formatted_number(st.integers(2, 90), "{}%".format, float),
    "amount": draw_formatted_number(st.integers(0, 9999), "{:,}".format, "{:,.2f}".format, "{} kg".format, float),
    "date": draw_formatted_number(TIMESTAMPS, make_date_formatter("%d/%m/%Y"), make_date_formatter("%Y-%m-%d")),
    "fee": draw_text_variant(["free", "unlimited", ""]) | NUMERIC_FEES,
    "is_open": draw_formatted_number(st.booleans(), bool, str, int),
    "species": draw_text_variant([*SPECIES, "7", "7.0", "1.5", "true", "N/A", "", "unseen"]),
    "shop": draw_text_variant(["Shop 3", "Shop 59", "Shop 999", ""]),
    "title": draw_text_variant([*TITLES, "Junior", "", "None"]),
    "review": draw_text_variant([" ".join(WORDS), "C++ ビザ A-", "3.0", "", "?"]),
    "voucher": draw_text_variant(["V99999", ""]),
    "mass": draw_formatted_number(st.integers(0, 60), "{} kg".format, "{}KG".format, float),
}
COLUMN_SETS = {
    "every type": list(STRATEGIES_BY_COLUMN),
    "text and no date": ["fraction", "is_open", "review"],
    "numbers and categories": ["fraction", "is_open", "species", "shop"],
}


@pytest.fixture(scope="module", params=COLUMN_SETS)
def trained(request, tmp_path_factory):
    """Fit and export a model of one of `COLUMN_SETS`, whose target depends on every column."""
    names = COLUMN_SETS[request.param]
    table, effects = make_training_data()
    model = make_regressor().fit(table[names], effects[names].sum(axis=1))
    assert model.ignored_columns_ == []
    onnx_path = tmp_path_factory.mktemp("onnx") / "model.onnx"
    model.to_onnx(onnx_path)
    return TrainedModel(model, table[names], onnx_path)


@pytest.fixture(scope="module")
def onnx_session(trained):
    return pytest.importorskip("onnxruntime").InferenceSession(trained.onnx_path)


def predict_each_as_dict(model, records):
    return np.concatenate([model.predict(record) for record in records])


def predict_each_as_list(model, records):
    return np.concatenate([model.predict([list(record.values())]) for record in records])


@settings(max_examples=40)
@given(data=st.data())
def test_prediction_is_the_same_as_a_dict_as_a_list_in_a_batch_and_in_onnx(trained, onnx_session, data):
    model = trained.model
    names = list(trained.table)
    row_strategy = st.fixed_dictionaries({name: STRATEGIES_BY_COLUMN[name] for name in names})
    rows = data.draw(st.lists(row_strategy, min_size=1, max_size=12))
    records = [{name: row[name].python for name in names} for row in rows]

    expected = predict_each_as_dict(model, records)
    np.testing.assert_allclose(predict_each_as_list(model, records), expected, atol=1e-5)

    batch_predictions, message = capture_messages(lambda: model.predict(pd.DataFrame(records)))
    if batch_predictions is None:
        assert "'amount'" in message
        assert "mixes" in message
    else:
        np.testing.assert_allclose(batch_predictions, expected, atol=1e-5)

    inputs = {
        graph_input.name: np.array([row[graph_input.name].onnx for row in rows], ONNX_DTYPES[graph_input.type])
        for graph_input in onnx_session.get_inputs()
    }
    np.testing.assert_allclose(onnx_session.run(None, inputs)[0], expected, atol=2e-3)


@pytest.mark.parametrize("predict_each", [predict_each_as_dict, predict_each_as_list])
def test_training_row_has_the_same_prediction_alone_as_in_a_batch(trained, predict_each):
    """The fast path accepts only values that need no coercion, which the property test seldom draws."""
    batch = trained.table[:50]
    predictions = predict_each(trained.model, batch.to_dict("records"))
    np.testing.assert_allclose(predictions, trained.model.predict(batch), atol=1e-5)


def test_column_sets_cover_the_fast_path_and_text(trained):
    """Without this check, the other tests could pass by comparing the general path with itself."""
    model = trained.model
    records = trained.table[:50].to_dict("records")
    if "review" in trained.table:
        assert model.ensemble_.schema.column_types["review"].name == "text"
        low, high = predict_each_as_dict(model, [records[0] | {"review": text} for text in REVIEW_EXTREMES])
        assert high - low > 0.5
    else:
        fast_path_count = sum(model.ensemble_.predict_single_row(record) is not None for record in records)
        assert fast_path_count > len(records) / 2
