"""`cuvee fit`."""

import polars as pl
import pytest

import cuvee
from tests.support.samples import ROW_COUNT, SHOPS, TARGETS, make_shops
from tests.support.shop_commands import fit_shops, predict_as_strings, run_command_line

REGRESSION_COLUMNS = "prediction lower upper"
LEVEL_COLUMNS = "prediction probability_high probability_low probability_mid"


@pytest.mark.parametrize(
    ("targets", "options", "expected_tasks", "output_columns"),
    [
        ("sales", "", {"regression"}, REGRESSION_COLUMNS),
        (
            "sales grade",
            "--loss huber",
            {"regression"},
            "prediction_sales prediction_grade lower_sales upper_sales lower_grade upper_grade",
        ),
        ("level", "--class-weight low=2", {"classification"}, LEVEL_COLUMNS),
        ("level", "--order low,mid,high", {"ordinal"}, LEVEL_COLUMNS),
        ("is_busy", "--weight staff", {"classification"}, "prediction probability_False probability_True"),
        (
            "grade",
            "--cv 2",
            {"ordinal", "classification"},
            "prediction probability_0 probability_1 probability_2 probability_3 probability_4",
        ),
        ("grade", "--task regression --group zip", {"regression"}, REGRESSION_COLUMNS),
        (
            "is_busy is_large",
            "",
            {"multilabel"},
            "prediction_is_busy prediction_is_large probability_is_busy probability_is_large",
        ),
    ],
    ids=["regression", "multiple_targets", "class_weight", "ordinal", "weight", "cv", "group", "multilabel"],
)
def test_fit_then_predict_and_evaluate(targets, options, expected_tasks, output_columns, seed):
    pl.concat(make_shops(seed), how="horizontal").write_csv("shops.csv")

    result, metrics = fit_shops(targets, f"{options} --seed {seed}")

    assert metrics["task"] in expected_tasks
    assert metrics["test"]["rows"] == ROW_COUNT
    assert metrics["comparison"]["constant"]["model_is"] == "better"
    for expected_text in (f"Task: {metrics['task']}", "cross-validation", "Refitting", "'name'"):
        assert expected_text in result.stderr

    input_table = pl.read_csv("shops.csv", infer_schema=False)
    predictions = predict_as_strings()
    assert predictions.columns == input_table.columns + output_columns.split()
    assert predictions.select(input_table.columns).equals(input_table)

    evaluation = run_command_line("evaluate out/model.cuvee shops.csv --out evaluation")
    assert evaluation.stdout.startswith("The model has seen these rows")


def test_fit_with_a_test_file_hyperparameter_overrides_and_missing_targets():
    table = SHOPS.with_columns(TARGETS["sales"].clone().scatter([0, 1], None))
    table[:300].write_csv("train.csv")
    table[295:].write_parquet("test.parquet")
    options = "--test test.parquet --hidden 15,7 --members 1 --epochs 30 --batch-size 25 --learning-rate 0.1"

    result, metrics = fit_shops("sales", options, path="train.csv")

    assert "Left out 2 of 300 rows" in result.stderr
    assert metrics["data"]["share_with_twin_in_training"] == pytest.approx(5 / 105)
    assert metrics["data"]["rmse_without_twins"] != metrics["test"]["rmse"]
    (member,) = cuvee.load("out/model.cuvee").ensemble_.members
    assert member.network.architecture.hidden_layer_sizes == (15, 7)
