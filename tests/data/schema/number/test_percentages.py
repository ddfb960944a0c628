from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from sklearn.metrics import r2_score

import cuvee
from tests.support.coercion import AGES, assert_coerced
from tests.support.commands import run_fit, run_predict
from tests.support.models import make_regressor

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

PERCENTAGES = [f"{age}%" for age in AGES]
FRACTIONS = [int(age) / 100 for age in AGES]


@pytest.mark.parametrize(
    ("training_values", "new_values", "expected_values", "expected_message"),
    [
        (PERCENTAGES, [81, 0.5], [81, 0.5], ""),
        (PERCENTAGES, [0.5], [0.5], "not as a half"),
        (PERCENTAGES, [0.81, 0.5, 0.2, 0.4, 0.9], None, "seems to hold fractions"),
        (FRACTIONS, ["81%"], [0.81], ""),
        (AGES, ["81%"], [81], ""),
    ],
)
def test_percentage_is_coerced_to_the_training_scale(training_values, new_values, expected_values, expected_message):
    assert_coerced(training_values, new_values, expected_values, expected_message)


@pytest.mark.parametrize("row_count", [1, 4, 5, 50])
def test_percent_sign_scales_only_the_value_that_has_it(row_count):
    fractions = np.random.default_rng(0).uniform(0, 0.6, 300)
    model = make_regressor(effort="fast").fit({"rate": fractions}, 100 * fractions)
    predictions = model.predict({"rate": ["0.3%"] * row_count + ["0.3"]})
    np.testing.assert_allclose(predictions[[0, -1]], model.predict({"rate": [0.003, 0.3]}))


def test_model_of_percentages_rejects_a_batch_of_fractions(rng, seed):
    percentages = rng.uniform(0, 60, 300).round(1)
    model = make_regressor(seed, effort="fast").fit({"rate": [f"{value}%" for value in percentages]}, percentages)
    with pytest.raises(cuvee.CuveeError, match=r"'rate'.*Multiply them by 100"):
        model.predict({"rate": [0.3, 0.4, 0.5, 0.45, 0.35]})
    assert model.predict({"rate": ["0.3%", "0.4%", "0.5%", "0.45%", "0.35%"]}).max() < 2


def write_csv_and_workbook(stem, percentages):
    """Write `percentages` and a target. In the workbook, the target's format has a literal, quoted percent sign."""
    Path(f"{stem}.csv").write_text("rate,y\n" + "".join(f"{value}%,{value / 7}\n" for value in percentages))
    with xlsxwriter.Workbook(f"{stem}.xlsx") as workbook:
        workbook.add_worksheet("Empty")
        sheet = workbook.add_worksheet()
        sheet.write_row(1, 1, ["rate", "y"])
        sheet.write_column(2, 1, percentages / 100, workbook.add_format({"num_format": "0.000%"}))
        sheet.write_column(2, 2, percentages / 7, workbook.add_format({"num_format": '0.0"%"'}))


@pytest.mark.parametrize("training_path", ["train.csv", "train.xlsx"])
def test_single_percentage_is_equal_in_a_workbook_and_in_csv(training_path, rng, seed):
    write_csv_and_workbook("train", rng.integers(100, size=99))
    write_csv_and_workbook("new", np.array([1.125]))
    run_fit(training_path, "--effort=fast", f"--seed={seed}")

    workbook_output, _ = run_predict("new.xlsx")
    csv_output, _ = run_predict("new.csv")

    assert cuvee.read_table("new.xlsx").row(0) == pytest.approx((1.125, 1.125 / 7))
    assert workbook_output.prediction[0] == csv_output.prediction[0]
    assert csv_output.prediction[0] < 1


def test_model_of_percent_strings_predicts_from_percent_cells(rng, seed):
    percentages = rng.integers(0, 101, 400)
    y = percentages / 10 + rng.normal(size=400) / 9
    run_fit(pd.DataFrame({"rate": [f"{value}%" for value in percentages], "y": y}), "--effort=fast", f"--seed={seed}")
    with xlsxwriter.Workbook("new.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["rate", "row"])
        sheet.write_column(1, 0, percentages / 100, workbook.add_format({"num_format": "0%"}))
        sheet.write_column(1, 1, range(400))

    output, _ = run_predict("new.xlsx")

    assert r2_score(y, output.prediction) > 0.95
