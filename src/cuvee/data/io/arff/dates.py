"""Parsing of ARFF dates, whose attribute declares a pattern of Java's SimpleDateFormat."""

import datetime
import re

import polars as pl

from cuvee.data.date_parsing import expand_two_digit_year

_PATTERN_TOKEN = re.compile(r"'(?:[^']|'')+'|''|(?P<letter>[A-Za-z])(?P=letter)*|.", re.DOTALL)
"""Quoted text, an escaped quote, a run of one pattern letter, or any other character."""
_DIRECTIVES = {
    "yy?": "%y",
    "y+": "%Y",
    "[ML]{1,2}": "%m",
    "[ML]{3}": "%b",
    "[ML]+": "%B",
    "d+": "%d",
    "D+": "%j",
    "E{1,3}": "%a",
    "E+": "%A",
    "[Hk]+": "%H",
    "h+": "%I",
    "a+": "%p",
    "m+": "%M",
    "s+": "%S",
    "S+": "%f",
    "[XZ]+": "%z",
}
"""The `strptime` directive for each run of pattern letters. The first match applies."""
_YEAR_DIRECTIVES = {"%y", "%Y"}
_TIME_DIRECTIVES = {"%H", "%I", "%p", "%M", "%S", "%f"}
_MAX_YEARS_AHEAD = 20
"""SimpleDateFormat resolves a two-digit year to between 80 years before today and 20 years after."""


def translate_date_pattern(pattern: str) -> str | None:
    """Translate `pattern` to a `strptime` format. Return None if it has no equivalent, or has a date but no year."""
    parts = []
    directives = set()
    for match in _PATTERN_TOKEN.finditer(pattern):
        token = match[0]
        if match["letter"] is None:
            literal = token[1:-1] if len(token) > 2 else token
            parts.append(literal.replace("''", "'").replace("%", "%%"))
            continue
        directive = next((value for letters, value in _DIRECTIVES.items() if re.fullmatch(letters, token)), None)
        if directive is None or directive in directives:  # `strptime` rejects a repeated directive
            return None
        parts.append(directive)
        directives.add(directive)
    has_year = not _YEAR_DIRECTIVES.isdisjoint(directives)
    is_time_of_day = bool(directives) and directives <= _TIME_DIRECTIVES
    return "".join(parts) if has_year or is_time_of_day else None


def convert_to_iso(column: pl.Series, strptime_format: str) -> pl.Series:
    """Rewrite the values of `column` that match `strptime_format` in ISO 8601, and leave the others unchanged."""
    max_year = datetime.date.today().year + _MAX_YEARS_AHEAD
    has_two_digit_year = "%y" in strptime_format
    has_year = has_two_digit_year or "%Y" in strptime_format

    def convert_value(value: str) -> str:
        try:
            timestamp = datetime.datetime.strptime(value, strptime_format)
            if has_two_digit_year:
                timestamp = timestamp.replace(year=expand_two_digit_year(timestamp.year, max_year))
        except ValueError:
            return value
        return timestamp.isoformat() if has_year else timestamp.time().isoformat()

    unique_values = column.drop_nulls().unique()
    iso_values = pl.Series([convert_value(value) for value in unique_values], dtype=pl.String)
    return column.replace(unique_values, iso_values)
