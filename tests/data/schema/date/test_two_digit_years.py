import numpy as np
import pandas as pd
import polars as pl
import pytest

from cuvee.data.schema.date.two_digit_years import infer_max_two_digit_year
from tests.support.commands import run_predict, save_for_commands
from tests.support.models import make_regressor


@pytest.mark.parametrize(
    ("years", "column_name"),
    [
        (range(1930, 2006), "DOB"),
        (range(1921, 1936), "birthDate"),
        (range(1945, 1966), "date"),
        (range(1935, 2000), "when"),
        (range(1928, 2028), "born"),
        (range(2025, 2032), "date"),
        (range(2028, 2058), "maturity_date"),
        (range(1995, 2027), "sold"),
        ([1969, 2024], "day"),
    ],
)
def test_inferred_century_contains_every_year(years, column_name):
    max_year = infer_max_two_digit_year({year % 100 for year in years}, column_name, current_year=2027)
    assert max_year - 100 < min(years)
    assert max(years) <= max_year


@pytest.mark.usefixtures("in_temporary_directory")
@pytest.mark.parametrize("dataframe_class", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def test_saved_model_retains_the_century(dataframe_class, seed):
    years = 1940 + np.arange(400) % 55
    X = dataframe_class({"born": [f"25/03/{year % 100}" for year in years]})
    save_for_commands(make_regressor(seed, effort="fast").fit(X, 2020 - years))
    output, _ = run_predict(pd.DataFrame({"born": ["25/03/50", "25/03/1950"]}))
    np.testing.assert_allclose(output.prediction, 70, atol=2)
