"""The dtypes and values that `read_table` gives a column of text."""

import datetime

import numpy as np
import pandas as pd
import pytest

from cuvee import TableWarning, read_table
from tests.support.reading import read_column


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["US$1,234.50", "(US$4.25)", " US$\t- ", "-$3"], [1234.5, -4.25, 0, -3]),
        (["81%", "2.5 %", "\u22124%"], [81, 2.5, -4]),
        (["1.234,5 €", "7 €", "3-"], [1234.5, 7, -3]),
        (["5 kg", "6.5 kg"], [5, 6.5]),
        (["5 kg", "6 lb"], ["5 kg", "6 lb"]),
        (["316.307", "12.500"], [316.307, 12.5]),
        (["3504.", "1e3", "None", "-"], [3504, 1000, None, None]),
        (["0", "1", "2", "3+"] * 9, ["0", "1", "2", "3+"] * 9),
        (["12345678901234567", "12345678901234568"], ["12345678901234567", "12345678901234568"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["18.00.00", "6:30 pm"], [datetime.time(18), datetime.time(18, 30)]),
        (
            ["2024-03-01T10:00+02:00", "2024-03-01 09:30:00Z"],
            [
                datetime.datetime(2024, 3, 1, 8, tzinfo=datetime.UTC),
                datetime.datetime(2024, 3, 1, 9, 30, tzinfo=datetime.UTC),
            ],
        ),
        (
            [f"0{month}/01/1{month % 2}" for month in range(1, 6)],
            [datetime.date(2010 + month % 2, month, 1) for month in range(1, 6)],
        ),
    ],
)
def test_column_is_parsed_as_one_type(values, expected):
    assert read_column(values) == expected


@pytest.mark.parametrize("valid_row_count", [5, 300_000])
def test_unparsable_value_is_reported_with_its_line_number(valid_row_count):
    with pytest.warns(TableWarning, match=f"'14.6 9' on line {valid_row_count + 2}"):
        values = read_column(["2.5"] * valid_row_count + ["14.6 9", "3"])
    assert values[-2:] == [None, 3]


def test_leading_zeros_late_in_a_large_file_are_preserved(tmp_path):
    rng = np.random.default_rng(0)
    codes = np.sort(rng.choice(["02134", "10001", "94110"], 90_000))[::-1]
    pd.DataFrame({"zip": codes, "x": rng.normal(size=90_000)}).to_csv(tmp_path / "large.csv", index=False)
    assert read_table(tmp_path / "large.csv")["zip"].to_list() == codes.tolist()
