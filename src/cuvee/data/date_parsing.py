"""Parsing of dates, times of day and durations whose format is not known in advance."""

import datetime
import re
from collections.abc import Collection
from typing import NamedTuple

DIGIT_PATTERN = re.compile(r"\d")
DEFAULT_MAX_YEAR = 2068
"""The latest year that a two-digit year denotes, as in POSIX, unless the column's values imply another."""

_MIN_TEXT_LENGTH = 5
_MAX_TEXT_LENGTH = 60
_MAX_MONTH = 12
_MAX_DAY = 31
_MAX_UTC_OFFSET_HOURS = 15
_MIN_MONTHLY_FIELD_COUNT = 4
"""The number of distinct day and month values from which dates are taken to be a monthly series."""
_MONTH_NAMES = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
_MONTH_NUMBERS = {
    alias: number for number, name in enumerate(_MONTH_NAMES, start=1) for alias in (name[:3], name[:4], name)
}

_CLOCK_TIME = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?P<meridiem>[ap]m)?"
_TIME_ZONE = r"(?P<utc>Z|UTC|GMT)?(?:(?P<offset_hours>[-+]\d\d):?(?P<offset_minutes>\d\d)?)?"
_TIME = re.compile(_CLOCK_TIME, re.IGNORECASE)
_DOTTED_TIME = re.compile(r"(\d\d)\.(\d\d)\.(\d\d)")
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<left>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<separator>[-/. ]) ?"
    r"(?P<middle>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:(?:(?P=separator) ?|, )(?P<right>\d{1,4})"
    rf"(?:(?:T|,? +){_CLOCK_TIME}\s*{_TIME_ZONE})?)?",
    re.IGNORECASE,
)
"""An optional weekday, then either two date fields, or three with an optional time and time zone."""
_TIMESTAMP_REWRITES = {
    re.compile(pattern, re.IGNORECASE): template
    for pattern, template in {
        # 20240131_235959, 2024:01:31 23:59:59
        r"(\d{4})([-:/.]?)(\d\d)\2(\d\d)[-T_: ](\d\d)([-:.]?)(\d\d)\6(\d\d(?:\.\d+)?)(\D.*)?": r"\1-\3-\4 \5:\7:\8\9",
        # 20240131-2359
        r"(\d{4})([-:/.]?)(\d\d)\2(\d\d)[-T_: ](\d\d)[-:.]?(\d\d)(\D.*)?": r"\1-\3-\4 \5:\6\7",
        # 2024-01-31T23Z
        r"(\d{4})(-?)(\d\d)\2(\d\d)[T ](\d\d)(Z?)": r"\1-\3-\4 \5:00\6",
        # 31JAN2024:23:59:59 in SAS, 31/Jan/2024:23:59:59 in web server logs
        r"(\d\d?)/?([a-z]{3})/?(\d\d(?:\d\d)?)[: ](.+)": r"\1 \2 \3 \4",
        # 31JAN2024
        r"(\d\d?)([a-z]{3})(\d\d(?:\d\d)?)": r"\1 \2 \3",
        # Wed Jan 31 23:59:59 2024, from C's ctime
        r"[a-z]{3} ([a-z]{3}) +(\d\d?) (\d\d:.+) (\d{4})": r"\1 \2 \4 \3",
    }.items()
}
"""Formats of particular programs and instruments, each with a template that rewrites it to match `_DATE`."""
_DURATION = re.compile(
    r"(?:(?P<days>-?\d{1,6}) days?(?:,? \+?|$)|(?P<sign>-)?)"
    r"(?:(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?)?"
)
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(?:(\d\d)(?:(\d\d)(?:T?(\d\d)(\d\d)?(\d\d)?)?)?)?(?:\.0)?")
_QUARTER = re.compile(r"(?P<year>\d{4})[- ]?Q(?P<quarter>[1-4])")
_WEEK = re.compile(r"(?P<start>\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d")


class ParsedDate(NamedTuple):
    """The parts of a date whose order of day and month may not yet be known."""

    year: int
    first_field: int
    """The day if the order is "dmy", and the month if it is "mdy"."""
    second_field: int
    order: str | None
    """Either "dmy" or "mdy" if the format determines the order, and otherwise None."""
    is_dotted: bool
    time_of_day: datetime.timedelta
    utc_offset: int | None = None
    """Seconds east of UTC, if the text has a time zone."""
    digit_count: int = 0
    """The number of digits in a compact date such as 20240131, and otherwise 0."""
    has_century: bool = True

    def infer_order(self) -> "ParsedDate":
        """Return the date with `order` set, if one of its fields is too large to be a month."""
        if self.order is not None or max(self.first_field, self.second_field) <= _MAX_MONTH:
            return self
        return self._replace(order="dmy" if self.first_field > _MAX_MONTH else "mdy")

    def to_datetime(self, order: str, max_year: int = DEFAULT_MAX_YEAR) -> datetime.datetime | None:
        """Return the date and local time, or None if they are invalid.

        `order` applies if `self.order` is None. A two-digit year is placed in the century that ends with `max_year`.
        """
        year = self.year if self.has_century else expand_two_digit_year(self.year, max_year)
        is_day_first = (self.order or order) == "dmy"
        day = self.first_field if is_day_first else self.second_field
        month = self.second_field if is_day_first else self.first_field
        try:
            return datetime.datetime(year, month, day) + self.time_of_day
        except (ValueError, OverflowError):
            return None


def parse_date(text: str) -> ParsedDate | None:
    """Parse `text` as a date with an optional time, or return None. A month, quarter or week gives its first day."""
    if not DIGIT_PATTERN.search(text):  # rejects most words before the slower patterns run
        return None
    if quarter := _QUARTER.fullmatch(text):
        first_month = 3 * int(quarter["quarter"]) - 2
        return ParsedDate(
            int(quarter["year"]), first_month, 1, order="mdy", is_dotted=False, time_of_day=datetime.timedelta()
        )
    if week := _WEEK.fullmatch(text):
        text = week["start"]
    if not _MIN_TEXT_LENGTH <= len(text) <= _MAX_TEXT_LENGTH:
        return None
    match = _DATE.fullmatch(text) or _match_rewritten_timestamp(text)
    return None if match is None else _parse_date_match(match)


def _match_rewritten_timestamp(text: str) -> re.Match[str] | None:
    """Apply the first of `_TIMESTAMP_REWRITES` that matches `text`, and match the result against `_DATE`."""
    for pattern, template in _TIMESTAMP_REWRITES.items():
        if match := pattern.fullmatch(text):
            return _DATE.fullmatch(match.expand(template))
    return None


def _parse_date_match(match: re.Match[str]) -> ParsedDate | None:
    """Convert a `match` of `_DATE`. Return None if a field is out of range."""
    if (time_of_day := _parse_clock_time(match)) is None:
        return None
    if (fields := _identify_date_fields(match)) is None:
        return None
    year, first_text, second_text, order = fields
    if not year.isdecimal() or len(year) not in (2, 4):
        return None
    first_field = int(first_text) if first_text.isdecimal() else _MONTH_NUMBERS.get(first_text, 0)
    second_field = int(second_text) if second_text.isdecimal() else _MONTH_NUMBERS.get(second_text, 0)
    if not 0 < min(first_field, second_field) <= _MAX_MONTH or max(first_field, second_field) > _MAX_DAY:
        return None

    utc_offset = 0 if match["utc"] else None
    if match["offset_hours"]:
        hours = abs(int(match["offset_hours"]))
        minutes = int(match["offset_minutes"] or 0)
        if hours > _MAX_UTC_OFFSET_HOURS or minutes > 59:
            return None
        sign = -1 if match["offset_hours"].startswith("-") else 1
        utc_offset = sign * (3600 * hours + 60 * minutes)
    is_dotted = match["separator"] == "."
    has_century = len(year) == 4
    return ParsedDate(
        int(year), first_field, second_field, order, is_dotted, time_of_day, utc_offset, has_century=has_century
    )


def _identify_date_fields(match: re.Match[str]) -> tuple[str, str, str, str | None] | None:
    """Return the year, `first_field`, `second_field` and `order` of a `match` of `_DATE`, as lowercase strings.

    Return None for a format that is more likely something else, such as `2024.03` or `1 2 2024`.
    """
    left = match["left"].lower()
    middle = match["middle"].lower()
    right = match["right"]
    is_year_first = len(left) == 4 and left.isdecimal()
    if right is None:  # a month, such as 2024-03 or March 2024
        year = left if is_year_first else middle
        month = middle if is_year_first else left
        if len(year) != 4:
            return None
        if month.isdecimal() and (len(month) != 2 or match["separator"] in ". "):
            return None
        return year, month, "1", "mdy"
    if is_year_first:
        return left, middle, right, "mdy"
    if not left.isdecimal():
        return right, left, middle, "mdy"
    if not middle.isdecimal():
        return right, left, middle, "dmy"
    if match["separator"] == " ":
        return None
    return right, left, middle, None


def parse_compact_date(text: str) -> ParsedDate | None:
    """Parse a date without separators, from `2024` to `20240131235959`. Return None if `text` is not a valid one."""
    if (match := _COMPACT_DATE.fullmatch(text)) is None:
        return None
    year, month, day, hour, minute, second = match.groups("")
    if (time_of_day := _build_time_of_day(int(hour or 0), int(minute or 0), int(second or 0))) is None:
        return None
    date = ParsedDate(
        year=int(year),
        first_field=int(month or 1),
        second_field=int(day or 1),
        order="mdy",
        is_dotted=False,
        time_of_day=time_of_day,
        digit_count=len(year + month + day + hour + minute + second),
    )
    return None if date.to_datetime("mdy") is None else date


def parse_duration(text: str) -> float | None:
    """Parse a time of day, or a duration as Python and pandas print it, in seconds. Return None for other `text`."""
    dotted_match = _DOTTED_TIME.fullmatch(text)
    time_match = _TIME.fullmatch(":".join(dotted_match.groups()) if dotted_match else text)
    time_of_day = None if time_match is None else _parse_clock_time(time_match)
    if time_of_day is not None:
        return time_of_day.total_seconds()

    match = _DURATION.fullmatch(text)
    if match is None or not (match["days"] or match["hours"]):
        return None
    days, sign, hours, minutes, seconds = match.groups("0")
    duration = datetime.timedelta(days=int(days), hours=int(hours), minutes=int(minutes), seconds=float(seconds))
    return (-duration if sign == "-" else duration).total_seconds()


def _parse_clock_time(match: re.Match[str]) -> datetime.timedelta | None:
    """Convert the `_CLOCK_TIME` groups of `match` to the time since midnight. Absent groups are 0."""
    hour = int(match["hour"] or 0)
    minute = int(match["minute"] or 0)
    second = float((match["second"] or "0").replace(",", "."))
    if meridiem := match["meridiem"]:
        hour %= 12
        if meridiem.lower() == "pm":
            hour += 12
    return _build_time_of_day(hour, minute, second)


def _build_time_of_day(hour: int, minute: int, second: float) -> datetime.timedelta | None:
    """Return the time since midnight, or None if it is invalid. 24:00 is valid, as the end of the day."""
    is_valid = (hour, minute, second) <= (24, 0, 0) and minute < 60 and second < 60
    return datetime.timedelta(hours=hour, minutes=minute, seconds=second) if is_valid else None


def find_conventional_order(dates: Collection[ParsedDate]) -> str | None:
    """Return the likeliest order of day and month for `dates` that do not determine one, or None if neither is."""
    ambiguous_dates = [date for date in dates if date.order is None]
    if ambiguous_dates and all(date.is_dotted for date in ambiguous_dates):
        return "dmy"
    years = {date.year for date in ambiguous_dates}
    first_fields = {date.first_field for date in ambiguous_dates}
    second_fields = {date.second_field for date in ambiguous_dates}
    # Over several years, the first day of each month is likelier than a few days of each January.
    if len(years) > 1 and len(first_fields | second_fields) >= _MIN_MONTHLY_FIELD_COUNT:
        if first_fields == {1}:
            return "dmy"
        if second_fields == {1}:
            return "mdy"
    return None


def expand_two_digit_year(year: int, max_year: int) -> int:
    """Return the latest year, up to `max_year`, that has the same last two digits as `year`."""
    return max_year - (max_year - year) % 100
