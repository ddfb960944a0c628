import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import r2_score

from tests.support.coercion import assert_coerced, to_timestamps
from tests.support.models import make_regressor

NAIVE_TIMES = pd.date_range("2023-01-01", periods=400, freq="23h")
NEW_YORK_TIMES = NAIVE_TIMES.tz_localize("UTC").tz_convert("America/New_York")
NOONS = ["2024-01-15 12:00", "2024-07-15 12:00"]  # in standard time and in daylight saving time
NEW_YORK_NOONS = to_timestamps("2024-01-15 17:00", "2024-07-15 16:00")


@pytest.mark.parametrize(
    ("training_values", "new_values", "expected_values", "expected_message"),
    [
        (NEW_YORK_TIMES, NOONS, NEW_YORK_NOONS, ""),
        (NEW_YORK_TIMES, pd.to_datetime(NOONS), NEW_YORK_NOONS, ""),
        (NEW_YORK_TIMES.astype(str), NOONS, NEW_YORK_NOONS, ""),
        (pl.Series(NEW_YORK_TIMES), pl.Series(pd.to_datetime(NOONS)), NEW_YORK_NOONS, ""),
        (NEW_YORK_TIMES.tz_convert("dateutil/America/New_York"), NOONS, NEW_YORK_NOONS, ""),
        (NEW_YORK_TIMES, ["2024-01-16T02:00+09:00", "2024-07-15 12:00"], NEW_YORK_NOONS, ""),
        (
            NEW_YORK_TIMES,
            pd.to_datetime(NEW_YORK_NOONS, unit="s", utc=True).tz_convert("Asia/Tokyo"),
            NEW_YORK_NOONS,
            "",
        ),
        (NAIVE_TIMES.tz_localize("+05:30"), NOONS[:1], to_timestamps("2024-01-15 06:30"), ""),
        (NAIVE_TIMES, pd.to_datetime(NOONS).tz_localize("Asia/Tokyo"), to_timestamps(*NOONS), "no time zone"),
        (NAIVE_TIMES, ["2024-01-15T12:00-05:00"], to_timestamps(NOONS[0]), "no time zone"),
    ],
)
def test_times_are_coerced_to_the_training_time_zone(training_values, new_values, expected_values, expected_message):
    assert_coerced(training_values, new_values, expected_values, expected_message)


def test_naive_times_are_local_to_the_training_time_zone(seed):
    times = pd.date_range("2023-01-01", periods=2000, freq="h", tz="Asia/Tokyo")
    y = 10.0 * ((times.hour >= 9) & (times.hour < 17))
    model = make_regressor(seed, effort="fast").fit(pd.DataFrame({"t": times}), y)
    assert r2_score(y, model.predict(pd.DataFrame({"t": times.tz_localize(None)}))) > 0.9
