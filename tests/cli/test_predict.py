"""`cuvee predict`: its options and the input formats."""

import datetime
from pathlib import Path

import numpy as np
import polars as pl

import cuvee
from tests.support.commands import run_command, run_fit, run_predict
from tests.support.evaluation_data import make_loan_table
from tests.support.samples import SHOPS, TARGETS, make_shops
from tests.support.shop_commands import fit_shops, predict_as_strings, run_command_line


def test_predictions_do_not_depend_on_the_file_format():
    fit_shops("sales")
    expected = cuvee.load("out/model.cuvee").predict(SHOPS)
    table = SHOPS.select(reversed(SHOPS.columns)).with_columns(extra=1)
    european_csv = table.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    Path("european.csv").write_bytes(european_csv.encode("cp1252"))
    table.write_parquet("input.parquet")
    table.write_excel("input.xlsx")
    table[:1].write_csv("one_row.csv")

    for filename in ("european.csv", "input.parquet", "input.xlsx"):
        np.testing.assert_allclose(predict_as_strings(filename)["prediction"].cast(float), expected, rtol=1e-12)
    np.testing.assert_allclose(predict_as_strings("one_row.csv")["prediction"].cast(float), expected[:1], rtol=1e-12)

    for filename in ("output.tsv", "output.csv.gz", "output.parquet", "output.xlsx"):
        run_command_line(f"predict out shops.csv --out {filename}")
        output_table = cuvee.read_table(filename)
        assert output_table["zip"].equals(SHOPS["zip"])
        np.testing.assert_allclose(output_table["prediction"], expected, rtol=1e-12)


def test_model_retains_the_date_format_and_missing_code_of_its_training_file():
    SHOPS.with_columns(TARGETS["sales"], pl.col("area").fill_null(-1)).write_csv("us.csv", date_format="%m/%d/%Y")
    fit_shops("sales", "--missing=-1", path="us.csv")
    Path("new.csv").write_text(
        "area,staff,kind,zip,is_open,since\n-1,3,None,00007,true,02/03/2021\n,3,None,00007,TRUE,02/03/2021\n"
    )
    typed_row = pl.DataFrame(
        {
            "area": [None],
            "staff": 3,
            "kind": "None",
            "zip": "00007",
            "is_open": True,
            "since": datetime.date(2021, 2, 3),
        }
    )

    predictions = predict_as_strings("new.csv")["prediction"].cast(float)

    (expected,) = cuvee.load("out/model.cuvee").predict(typed_row)
    np.testing.assert_allclose(predictions, [expected, expected])


def test_formulas_are_escaped_and_out_of_distribution_values_are_reported():
    fit_shops("sales")
    formulas = ["=1+1", "@SUM(A1)", "-2+cmd", "+x"]
    plain_values = ["-3.5", "-1,5", "-"]
    notes = pl.Series("=note", formulas + plain_values)
    SHOPS[:7].with_columns(notes, kind=pl.lit("bar"), staff=9000, prediction=1).write_csv("new.csv")

    predictions = predict_as_strings("new.csv")
    assert predictions["'=note"].to_list() == [f"'{formula}" for formula in formulas] + plain_values
    assert "input_prediction" in predictions.columns

    result = run_command_line("predict out new.csv --out output.xlsx")
    assert "'kind': 7 of 7 rows have a value unseen" in result.stderr
    assert "'staff': 7 of 7 rows are far outside" in result.stderr
    assert cuvee.read_table("output.xlsx")["=note"].to_list() == notes.to_list()


def test_threshold_applies_to_the_positive_class():
    _, metrics = fit_shops("is_busy", "--positive false")
    assert metrics["test"]["positive"] is False

    predictions = predict_as_strings("shops.csv --threshold 0.95")

    is_above_threshold = predictions["probability_False"].cast(float) >= 0.95
    assert (predictions["prediction"] == "false").to_list() == is_above_threshold.to_list()


def test_explanations_name_the_dominant_feature(seed):
    shops, targets = make_shops(seed)
    shops.hstack(targets).write_csv("shops.csv")
    fit_shops("sales", f"--seed {seed}")

    explanations = predict_as_strings("shops.csv --explain").filter(shops["area"] > 8.5)

    assert set(explanations["reason_1"]) == {"area"}
    assert explanations["effect_1"].cast(float).min() > 10


def test_keep_selects_the_input_columns_to_write():
    table = make_loan_table(np.random.default_rng(0), 200)
    run_fit(table, "--effort=fast", "--threshold=0.3")

    submission, _ = run_predict(table, "--keep", "id")

    assert list(submission.columns[:2]) == ["id", "prediction"]
    assert "rate" not in submission
    assert submission.id.equals(table.id)
    assert "--keep: there is no column 'ID'" in run_command("predict", "m", "train.csv", "--keep=ID").stderr
