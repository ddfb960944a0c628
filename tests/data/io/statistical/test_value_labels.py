import numpy as np
import polars as pl
import pytest

import cuvee
from cuvee import read_table
from tests.support.commands import run_command, run_fit, run_predict, save_for_commands
from tests.support.file_formats import predict_as_strings, write_statistical_file
from tests.support.models import make_regressor
from tests.support.reading import read_with_warnings

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

ANSWER_LABELS = {1: "No", 2: "Yes", 9: "Declined"}


def write_labeled_file(path, columns, labels):
    return write_statistical_file(path, columns, variable_value_labels=labels)


def write_poll(rng, labels, negative_code, positive_code):
    """Write 280 rows whose target increases with `age`, except for 40 rows that have the code 9."""
    ages = rng.normal(size=280)
    codes = np.where(ages > -0.6, float(positive_code), float(negative_code))
    codes[::7] = 9
    return write_labeled_file("poll.sav", {"age": ages, "y": codes}, {"y": labels})


def write_ratings(rng):
    """Write a number x, and three labeled columns that increase with it. Return the path and the codes."""
    x = rng.normal(size=300)
    columns = {"x": x, "y": np.digitize(x, [-0.5, 0.5]) + 1.0, "a": (x > 0).astype(float), "b": (x > 1).astype(float)}
    flag_labels = {0: "Not mentioned", 1: "Mentioned"}
    labels = {"y": {1: "poor", 2: "fair", 3: "good"}, "a": flag_labels, "b": flag_labels}
    return write_labeled_file("a.sav", columns, labels), columns


def test_fully_labeled_column_is_categorical_and_partly_labeled_column_is_numeric(rng, seed):
    sex = rng.choice([1.0, 2], 200)
    trust = rng.choice([0.0, 3, 5, 10], 200)
    labels = {"sex": {1: "male", 2: "female"}, "trust": {0: "none", 10: "full"}}
    path = write_labeled_file("a.sav", {"sex": sex, "trust": trust, "y": trust + 9 * sex}, labels)

    table, messages = read_with_warnings(path)
    assert table["sex"].to_list() == [labels["sex"][code] for code in sex]
    assert table["trust"].to_list() == trust.tolist()
    assert "10 is 'full'" in messages

    run_fit(path, "--effort=fast", "--task=regression", f"--seed={seed}")
    output, _ = run_predict(write_labeled_file("b.sav", {"sex": [2.0], "trust": [10.0]}, labels))
    assert output.prediction[0] == pytest.approx(28, abs=1)


@pytest.mark.parametrize("path", ["a.sav", "a.dta"])
def test_codes_with_the_same_label_remain_distinct_in_any_batch(path, seed):
    labels = {"trust": {1: "Not at all", **dict.fromkeys(range(2, 7), ".."), 7: "Completely"}}
    trust = np.tile(np.arange(1.0, 8), 40)
    write_labeled_file(path, {"trust": trust, "y": trust * 1.5}, labels)
    expected_categories = ["Not at all", *(f".. ({code})" for code in range(2, 7)), "Completely"]
    assert read_table(path)["trust"].dtype == pl.Enum(expected_categories)

    run_fit(path, "--effort=fast", f"--seed={seed}")
    output, _ = run_predict(write_labeled_file(path, {"trust": [5.0]}, labels))
    assert output.prediction[0] == pytest.approx(7.5, abs=0.3)


@pytest.mark.parametrize("categories", [["low", "..", "high"], ["1", "2", "4"]], ids=["duplicate label", "codes"])
def test_labeled_column_matches_the_categories_of_the_model(categories, seed):
    model = make_regressor(seed, effort="fast", categorical=["x"])
    save_for_commands(model.fit({"x": categories * 60}, [0, 5, 10] * 60))
    path = write_labeled_file("a.sav", {"x": [1.0, 2, 4]}, {"x": {1: "low", 2: "..", 3: "..", 4: "high"}})
    output, _ = run_predict(path)
    np.testing.assert_allclose(output.prediction, [0, 5, 10], atol=0.5)


@pytest.mark.parametrize(
    ("labels", "is_numeric"),
    [
        ({code: str(code) for code in range(1, 6)}, True),
        ({code: f"{code}.0" for code in range(1, 6)}, True),
        ({code: f"{code} years" for code in range(1, 6)}, True),
        ({1: "None", 2: "2", 3: "3", 4: "4", 5: "5 or more"}, True),
        ({code: f"{code}. {name}" for code, name in enumerate("abcde", 1)}, False),
        ({code: f"Region {code}" for code in range(1, 6)}, False),
    ],
)
def test_column_whose_labels_repeat_its_codes_is_numeric(labels, is_numeric):
    path = write_labeled_file("a.sav", {"x": np.arange(1.0, 6)}, {"x": labels})
    expected = labels.keys() if is_numeric else labels.values()
    assert read_table(path)["x"].to_list() == list(expected)


@pytest.mark.parametrize("marker", ["9", "9.0", "Declined"])
def test_missing_option_accepts_a_code_or_a_label_and_is_saved(marker):
    path = write_poll(np.random.default_rng(0), ANSWER_LABELS, negative_code=1, positive_code=2)
    assert read_table(path, missing=marker)["y"].null_count() == 40

    _, messages = run_fit(path, "--effort=fast", f"--missing={marker}", "--test", path)

    assert list(cuvee.load("m").classes_) == ["No", "Yes"]
    assert messages.count("40 of 280") == 2
    assert "40 of 280" in run_command("evaluate", "m", path, "--out=e").stderr


def test_missing_code_in_a_labeled_feature_is_missing_and_is_written_as_displayed():
    codes = np.random.default_rng(0).choice([1.0, 2, 9], 300)
    labels = {"x": ANSWER_LABELS}
    run_fit(write_labeled_file("a.sav", {"x": codes, "y": codes + 0.5}, labels), "--effort=fast", "--missing=9")

    rows = predict_as_strings(write_labeled_file("b.sav", {"x": [9.0, np.nan]}, labels))

    assert [row["x"] for row in rows] == ["Declined", ""]
    assert rows[0]["prediction"] == rows[1]["prediction"]


def test_code_1_is_the_default_positive_class(rng, seed):
    path = write_poll(rng, {0: "Rejected", 1: "Granted", 9: "Unknown"}, negative_code=0, positive_code=1)
    model = cuvee.fit(path, "y", increasing="age", missing=9, effort="fast", cv=2, seed=seed).model
    assert model.positive_ == "Granted"
    assert list(model.predict({"age": [-3.0, 3.0]})) == ["Rejected", "Granted"]


def test_positive_and_class_weight_accept_codes():
    labels = {0: "Rejected", 1: "Granted", 9: "Unknown"}
    path = write_poll(np.random.default_rng(0), labels, negative_code=0, positive_code=1)
    model = cuvee.fit(path, "y", positive=0, class_weight="0=2,1=1", missing=9, effort="fast", cv=2).model
    assert model.positive_ == "Rejected"
    assert model.class_weight == {"Rejected": 2, "Granted": 1}


def test_codes_define_ordinal_regression_and_multilabel_targets():
    path, columns = write_ratings(np.random.default_rng(0))

    def fit_target(target, **options):
        return cuvee.fit(path, target, effort="fast", test=path, **options)

    assert fit_target("y", task="ordinal").model.ordinal == ["poor", "fair", "good"]
    assert fit_target("y", order="3,2,1").model.ordinal == ["good", "fair", "poor"]
    assert fit_target("y", task="regression").held_out["truth"].to_list() == columns["y"].tolist()
    assert fit_target(["a", "b"]).held_out["truth_a"].to_list() == columns["a"].tolist()


@pytest.mark.parametrize("option", ["increasing", "numeric"])
def test_codes_are_the_values_of_a_feature_that_is_declared_numeric(option, rng, seed):
    path, _ = write_ratings(rng)
    model = cuvee.fit(path, "x", drop=["a", "b"], effort="fast", test=path, seed=seed, **{option: "y"}).model
    assert np.diff(model.predict({"y": [1, 2, 3]})).min() > 0.5
