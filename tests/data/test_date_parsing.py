import datetime

import pandas as pd
import pytest

from tests.support.reading import read_lines, read_lines_with_warnings, read_text


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y%m%d:%H%M",
        "%Y%m%d %H%M",
        "%Y%m%d_%H%M%S",
        "%Y%m%dT%H%M%S",
        "%Y%m%d %H:%M:%S",
        "%Y%m%d%H",
        "%Y-%m-%dT%H",
        "%Y-%m-%d-%H:%M:%S",
        "%Y-%m-%d-%H.%M.%S.000000",
        "%Y-%m-%d_%H-%M",
        "%Y:%m:%d %H:%M:%S",
        "%d%b%Y:%H:%M:%S",
        "%d%b%y:%H:%M",
        "%d/%b/%Y:%H:%M:%S",
        "%a %b %d %H:%M:%S %Y",
    ],
)
def test_compact_timestamp_is_parsed(date_format):
    timestamps = pd.date_range("2021-03-01", periods=40, freq="37h")
    text = pd.DataFrame({"t": timestamps.strftime(date_format).str.upper(), "n": 1}).to_csv(index=False)
    assert read_text(text)["t"].to_list() == timestamps.tolist()


def test_sas_dates_and_hour_24_are_parsed():
    table, messages = read_lines_with_warnings(
        [
            "a,b,c,d",
            "01MAR2021,23:00,2021-03-01 23:00,2021030123",
            "02MAR2021,24:00,2021-03-01 24:00,2021030124",
            "03MAR2021,01:00,2021-03-02 01:00,2021030201",
        ]
    )
    midnight = datetime.datetime(2021, 3, 2)
    assert table.row(1) == (midnight.date(), datetime.timedelta(1), midnight, midnight)
    assert not messages


def test_year_and_month_name_are_parsed():
    table = read_lines(["m,n", "2024-Jan,1", "2024-Feb,2", "2024-Mar,3"])
    assert table["m"].to_list() == [datetime.date(2024, month, 1) for month in (1, 2, 3)]
