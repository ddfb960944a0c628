import datetime

import numpy as np
import pytest

from cuvee import read_table
from tests.support.commands import run_fit, run_predict, save_for_commands
from tests.support.file_formats import write_statistical_file
from tests.support.models import capture_messages, make_regressor

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

DATE = datetime.date(2020, 4, 1)
MIDNIGHT = datetime.datetime(2020, 4, 1)
SPSS_SECONDS = (MIDNIGHT - datetime.datetime(1582, 10, 14)).total_seconds()
DAYS_SINCE_1960 = (DATE - datetime.date(1960, 1, 1)).days
SECONDS_SINCE_1960 = DAYS_SINCE_1960 * 86_400


def read_with_format(extension, display_format, values, **options):
    """Write the numbers `values` with `display_format`, and return them as they are read."""
    columns = {"value": np.array(values, float), "other": np.arange(len(values)) + 0.5}
    path = write_statistical_file(f"a.{extension}", columns, variable_format={"value": display_format})
    return read_table(path, **options)["value"].to_list()


@pytest.mark.parametrize(
    ("extension", "display_format", "units_per_second"),
    [
        *(("sav", name, 1) for name in ("DTIME11", "TIME8", "TIME11.2", "MTIME5")),
        *(("xpt", name, 1) for name in ("TIME8.", "HHMM5.", "MMSS8.", "HOUR4.", "E8601TM8.")),
        *(("dta", name, 1000) for name in ("%tcHH:MM", "%tcHH:MM:SS.sss", "%tchh:MM_am")),
    ],
)
def test_durations_retain_their_days_and_sign(extension, display_format, units_per_second):
    seconds = [7200, 93_600, 400_000.5, -5400]
    values = read_with_format(extension, display_format, units_per_second * np.array([*seconds, np.nan]))
    assert values == [*(datetime.timedelta(seconds=value) for value in seconds), None]
    assert read_with_format(extension, display_format, [units_per_second * 7200]) == [datetime.time(2)]


@pytest.mark.parametrize(
    ("extension", "display_format", "value", "expected"),
    [
        *(("sav", name, SPSS_SECONDS, DATE) for name in ("ADATE10", "JDATE7", "QYR8", "MOYR8", "WKYR10")),
        ("sav", "YMDHMS19", SPSS_SECONDS + 61.25, datetime.datetime(2020, 4, 1, 0, 1, 1, 250_000)),
        ("sav", "WKDAY9", 3, 3),
        ("sav", "MONTH3", 11, 11),
        *(("dta", name, DAYS_SINCE_1960, DATE) for name in ("%td", "%tdnn/dd/CCYY", "%-tdMon_dd", "%dD_m_Y")),
        ("dta", "%td", -1, datetime.date(1959, 12, 31)),
        ("dta", "%tw", 60 * 52 + 13, DATE),
        ("dta", "%tw", -1, datetime.date(1959, 12, 24)),
        ("dta", "%tmMon_CCYY", 723, DATE),
        ("dta", "%tq", 241, DATE),
        ("dta", "%th", -1, datetime.date(1959, 7, 1)),
        ("dta", "%ty", 2020, datetime.date(2020, 1, 1)),
        ("dta", "%tcCCYY-NN-DD_HH:MM", 1000 * SECONDS_SINCE_1960 + 1500, MIDNIGHT + datetime.timedelta(seconds=1.5)),
        ("dta", "%tcMon_dd", 1000 * SECONDS_SINCE_1960, MIDNIGHT),
        ("dta", "%tC", 1000 * (SECONDS_SINCE_1960 + 27), MIDNIGHT),  # 27 leap seconds
        ("dta", "%tg", 723, 723),
        *(("xpt", name, DAYS_SINCE_1960, DATE) for name in ("MONYY7.", "YYQ6.", "WORDDATE18.", "E8601DA10.")),
        *(("xpt", name, SECONDS_SINCE_1960, MIDNIGHT) for name in ("DTDATE9.", "E8601DZ20.", "NLDATM")),
        ("xpt", "TOD8.", SECONDS_SINCE_1960 + 60, datetime.time(0, 1)),
        ("xpt", "DOLLAR8.", 723, 723),
    ],
)
def test_date_format_is_applied(extension, display_format, value, expected):
    assert read_with_format(extension, display_format, [value, np.nan]) == [expected, None]


def test_timestamps_displayed_as_times_retain_their_dates():
    milliseconds = [1000 * (SECONDS_SINCE_1960 + offset) for offset in (60, 86_400)]
    values = read_with_format("dta", "%tcHH:MM", milliseconds)
    assert values == [datetime.datetime(2020, 4, 1, 0, 1), datetime.datetime(2020, 4, 2)]


def test_out_of_range_and_missing_dates_are_null():
    values, messages = capture_messages(lambda: read_with_format("dta", "%tm", [723, 1e300, 999], missing=999))
    assert values == [DATE, None, None]
    assert "out of range for the format %tm" in messages
    assert read_with_format("sav", "DATE11", [np.nan, np.nan]) == [None, None]


def test_model_trained_on_period_numbers_receives_numbers():
    months = np.random.default_rng(0).integers(700, 760, 200).astype(float)
    model = make_regressor(effort="fast").fit({"month": months}, months)
    save_for_commands(model)
    path = write_statistical_file("a.dta", {"month": months[:5]}, variable_format={"month": "%tm"})

    output, _ = run_predict(path)

    np.testing.assert_allclose(output.prediction, model.predict({"month": months[:5]}), rtol=1e-5)


def test_prediction_from_a_duration_is_independent_of_the_batch(rng, seed):
    def write_durations(path, columns):
        return write_statistical_file(path, columns, variable_format={"stay": "DTIME11"})

    seconds = rng.uniform(0, 300_000, 300).round()
    run_fit(write_durations("a.sav", {"stay": seconds, "y": seconds / 3600}), "--effort=fast", f"--seed={seed}")

    single_output, _ = run_predict(write_durations("b.sav", {"stay": [7200.0]}))
    batch_output, _ = run_predict(write_durations("c.sav", {"stay": [7200.0, 93_600]}))

    assert single_output.prediction[0] == pytest.approx(batch_output.prediction[0])
    assert batch_output.prediction[1] == pytest.approx(26, abs=1)
