"""Resolution of the decimal mark and the date order, from the other columns or from an option."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cuvee
from cuvee import CuveeError
from cuvee.data.schema.inference import infer_table
from tests.support.commands import run_command
from tests.support.models import make_regressor
from tests.support.reading import read_column, read_text

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.fixture
def ambiguous_table():
    return pd.DataFrame({"day": ["01/02/2024", "03/04/2024"] * 20, "y": np.arange(40.0)})


def test_another_column_resolves_the_decimal_mark():
    assert read_text("a;b\n1.234;0,5\n2.500;1,25")["a"].to_list() == [1234, 2500]


def test_comma_separator_resolves_the_decimal_mark():
    assert read_column(['"1,234"', '"2,500"'], separator=",") == [1234, 2500]


@pytest.mark.parametrize(
    ("values", "option", "option_value", "expected"),
    [
        (["1,234", "2,500"], "decimal", ",", [1.234, 2.5]),
        (["01/02/2024", "03/04/2024"], "date_order", "mdy", [datetime.date(2024, 1, 2), datetime.date(2024, 3, 4)]),
    ],
)
def test_ambiguity_error_names_the_column_and_the_option_that_resolves_it(values, option, option_value, expected):
    with pytest.raises(CuveeError, match=f"'x'.*{option}="):
        read_column(values)
    assert read_column(values, **{option: option_value}) == expected


def test_ambiguous_date_in_a_dataframe_recommends_categorical():
    with pytest.raises(CuveeError, match=r"day or the month first.*categorical="):
        infer_table({"c": ["01/02/2024", "03/04/2024"]})


def test_ambiguous_date_recommends_date_order_where_the_caller_has_it(ambiguous_table):
    ambiguous_table.to_csv("ambiguous.csv", index=False)
    advice = 'Pass date_order="dmy" or date_order="mdy"'
    with pytest.raises(CuveeError, match=advice):
        cuvee.read_table("ambiguous.csv")
    with pytest.raises(CuveeError, match=advice):
        cuvee.fit(ambiguous_table, "y")
    assert "Pass --date-order dmy or --date-order mdy" in run_command("inspect", "ambiguous.csv").stderr


def test_ambiguous_date_recommends_conversion_to_the_caller_of_an_estimator(ambiguous_table):
    y = ambiguous_table.y
    model = make_regressor(effort="fast")
    with pytest.raises(CuveeError, match=r"Convert the column to dates first, or list it in categorical=\.$"):
        model.fit(ambiguous_table[["day"]], y)
    with pytest.raises(CuveeError, match=r"Convert the column to dates first\.$"):
        model.fit(ambiguous_table[["y"]], y, time=ambiguous_table.day)
    model.fit({"day": pd.date_range("2024-01-01", periods=40)}, y)
    with pytest.raises(CuveeError, match=r"Convert the column to dates first\.$"):
        model.predict(ambiguous_table)


def test_ambiguous_number_recommends_the_decimal_option():
    Path("ambiguous.csv").write_text("a;b\n1,234;x\n5,678;y\n")
    with pytest.raises(CuveeError, match=r'Pass decimal="," or decimal="\."'):
        cuvee.read_table("ambiguous.csv")
    assert "Pass --decimal , or --decimal ." in run_command("inspect", "ambiguous.csv").stderr
