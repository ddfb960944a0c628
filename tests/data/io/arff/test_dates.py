import datetime

import pytest

from cuvee import read_table
from tests.support.commands import run_fit
from tests.support.file_formats import predict_as_strings, write_arff
from tests.support.reading import read_with_warnings

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("yy-MM-dd", "19-01-11", datetime.date(2019, 1, 11)),
        ("dd/MM/yy", "01/02/68", datetime.date(1968, 2, 1)),
        ("M/d/yyyy", "1/2/2019", datetime.date(2019, 1, 2)),
        ("yyyy-dd-MM", "2019-01-02", datetime.date(2019, 2, 1)),
        ("ddMMyyyy", "01022019", datetime.date(2019, 2, 1)),
        ("yyyy-DDD", "2019-032", datetime.date(2019, 2, 1)),
        ("EEE, MMMM ''yy", "Fri, February '19", datetime.date(2019, 2, 1)),
        ("yyyy-MM-dd'T'HH:mm:ss.SSS", "2019-02-01T03:04:05.250", datetime.datetime(2019, 2, 1, 3, 4, 5, 250_000)),
        ("d MMM yy hh 'o''clock' a", "1 Feb 19 03 o'clock PM", datetime.datetime(2019, 2, 1, 15)),
        ("dd.MM.yy HH:mm Z", "01.02.19 03:00 +0100", datetime.datetime(2019, 2, 1, 2, tzinfo=datetime.UTC)),
        ("HHmm", "1830", datetime.time(18, 30)),
    ],
)
def test_date_pattern_is_applied(pattern, text, expected):
    path = write_arff([f'day date "{pattern}"', "x numeric"], [f'"{text}",1', "?,2"])
    assert read_table(path)["day"].to_list() == [expected, None]


def test_unsupported_date_pattern_is_named_in_a_warning():
    table, messages = read_with_warnings(write_arff(["day date yyyy-ww"], ["2019-45"]))
    assert table["day"].to_list() == ["2019-45"]
    assert "'yyyy-ww'" in messages


def test_predict_parses_dates_by_pattern_and_writes_them_verbatim(seed):
    attributes = ["day date yy-MM-dd", "y numeric"]
    first_day = datetime.date(2019, 1, 1)
    lines = [f"{first_day + datetime.timedelta(offset):%y-%m-%d},{offset + 0.5}" for offset in range(200)]
    run_fit(write_arff(attributes, lines), "--effort=fast", "--random-split", f"--seed={seed}")

    (row,) = predict_as_strings(write_arff(attributes, ["19-02-01,?"]))

    assert row["day"] == "19-02-01"
    assert float(row["prediction"]) == pytest.approx(31.5, abs=5)
