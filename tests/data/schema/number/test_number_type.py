import numpy as np
import pandas as pd
import pytest

from tests.support.coercion import AGES, assert_coerced


@pytest.mark.parametrize(
    ("training_values", "new_values", "expected_values", "expected_message"),
    [
        (AGES + ["refused"] * 3, ["refused"], [np.nan], ""),
        (AGES, ["many"], None, "such as 'many'"),
        (AGES, pd.to_datetime(["2024-01-01"]), None, "holds dates"),
        (AGES, pd.Categorical(["5", "6"]), [5, 6], ""),
        (AGES, np.ma.array([1, 2], mask=[True, False]), [np.nan, 2], ""),
        ([True, False] * 9, ["yes", "FALSE", "1"], [1, 0, 1], ""),
        (
            pd.to_timedelta(range(30), "h"),
            ["1 days 02:00:00", "-1 day, 23:00:00", "25:30:00"],
            [93600, -3600, 91800],
            "",
        ),
        ([f"{age},5" for age in AGES], ["1.234", "2"], [1234, 2], ""),
    ],
)
def test_values_are_coerced_to_numbers_or_rejected(training_values, new_values, expected_values, expected_message):
    assert_coerced(training_values, new_values, expected_values, expected_message)
