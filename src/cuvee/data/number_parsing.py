"""Parsing of formatted numbers, which may have digit grouping, a currency, a unit, an inequality or a footnote."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from cuvee.data import date_parsing

BOOLEAN_UNIT = "true or false"
"""The unit of booleans, whose values are 0 and 1."""
DURATION_UNIT = "hours, minutes and seconds"
"""The unit of durations and times of day, whose values are seconds."""
LONG_INTEGER_THRESHOLD = 10**15
"""An integer of this magnitude or more has more digits than a float or a spreadsheet is guaranteed to preserve."""
PLAIN_NUMBER_PATTERN = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?")

_MAX_TEXT_LENGTH = 80
_BOOLEAN_VALUES = {"false": 0, "true": 1}
_CURRENCY = r"(?:[A-Z]{0,3}[$€£¥₹₩₽₪₺]|USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł)"
_CANONICAL_CURRENCIES = {
    "USD": "$",
    "US$": "$",
    "EUR": "€",
    "GBP": "£",
    "JPY": "¥",
    "PLN": "zł",
    "kr.": "kr",
    "CA$": "CAD",
    "C$": "CAD",
    "AU$": "AUD",
    "A$": "AUD",
}
_UNIT = r"%|°?[^\W\d]{1,5}[23]?(?:/[^\W\d]{1,3}[23]?)?|°"
"""For example %, kg, °C, m2 or km/h."""
_FORMATTED_NUMBER = re.compile(
    r"(?P<open_parenthesis>\()?\s*(?P<sign>[-+])?\s*"
    rf"(?:(?P<leading_currency>{_CURRENCY})\s*)?(?P<inner_sign>[-+(])?"
    r"(?P<digits>\d+(?:[ ']\d{3})*[\d.,]*|[.,]\d+)(?P<exponent>[eE][-+]?\d+)?(?P<trailing_sign>-)?\s*"
    rf"(?:(?P<trailing_currency>{_CURRENCY})|(?P<unit>{_UNIT}))?\s*"
    r"(?P<close_parenthesis>\))?"
)
_ACCOUNTING_ZERO = re.compile(rf"{_CURRENCY}\s*-|-\s*{_CURRENCY}")
_ASCII_PUNCTUATION = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
_DIGIT_PATTERNS = {
    ".": re.compile(r"(?:[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3})|\d*)(?:\.\d*)?"),
    ",": re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?"),
}
"""The valid digit groupings for each decimal mark, including the Indian 12,34,567.8."""
_OPPOSITE_MARKS = {".": ",", ",": "."}
_BELOW_DETECTION_LIMIT = re.compile(r"<\s*(LO[DQ]|M?DL|RL)|BDL|not detected", re.IGNORECASE)
_INEQUALITY = re.compile(r"([<>≤≥])=?\s*")
_FOOTNOTE = re.compile(r"(?<=[\d%)])\s?(?:[*†‡§#]{1,3}|\[\w{1,3}\]|\([a-zA-Z]\)|[⁰¹²³⁴-⁹ªᵃ-ᵛᶜᶠ]+)\Z")


class ParsedNumber(NamedTuple):
    """The parts of a number whose decimal mark is not yet known."""

    multiplier: float
    """The factor of `digits`: a sign, or the whole value if that does not depend on the decimal mark."""
    digits: str = "1"
    """The digits with any points and commas, as in `1,234.5`."""
    exponent: str = ""
    unit: str = ""
    qualifier: str = ""
    """One of `<` and `>` for a limit, `0` for a value below an unstated detection limit, and `*` for any footnote."""

    def list_decimal_marks(self) -> list[str]:
        """Return the decimal marks with which `digits` is a valid number."""
        return [mark for mark, pattern in _DIGIT_PATTERNS.items() if pattern.fullmatch(self.digits)]

    def to_float(self, decimal: str) -> float | None:
        """Return the value, or None if neither decimal mark is valid. `decimal` is the mark to use if both are."""
        mark = decimal
        if not _DIGIT_PATTERNS[mark].fullmatch(self.digits):
            mark = _OPPOSITE_MARKS[decimal]
            if not _DIGIT_PATTERNS[mark].fullmatch(self.digits):
                return None
        mantissa = self.digits.replace(_OPPOSITE_MARKS[mark], "").replace(",", ".")
        value = self.multiplier * float(mantissa + self.exponent)
        # Half of a detection limit is the conventional substitute for a value below it.
        return value / 2 if self.qualifier == "<" and value > 0 else value


def parse_number(text: str) -> ParsedNumber | None:
    """Split `text` into its sign, digits, unit and qualifier. Return None if it is not a number.

    A currency or a percent sign is a unit. Parentheses denote a negative number, as in accounting.
    """
    if len(text) > _MAX_TEXT_LENGTH:
        return None
    if _BELOW_DETECTION_LIMIT.fullmatch(text):
        return ParsedNumber(0, qualifier="0")
    if inequality := _INEQUALITY.match(text):
        return _parse_qualified_number(text[inequality.end() :], "<" if inequality[1] in "<≤" else ">")
    footnote = None if text[-1:].isdecimal() else _FOOTNOTE.search(text)
    if footnote:
        number_text = text[: footnote.start()]
        is_power_of_ten = number_text == "10" and text[-1].isdigit()  # such as 10³
        return None if is_power_of_ten else _parse_qualified_number(number_text, "*")

    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_ASCII_PUNCTUATION)
    if (match := _FORMATTED_NUMBER.fullmatch(text)) is None:
        return ParsedNumber(0) if _ACCOUNTING_ZERO.fullmatch(text) else None
    is_parenthesized = "(" in (match["open_parenthesis"], match["inner_sign"])
    if is_parenthesized != bool(match["close_parenthesis"]):
        return None
    is_negative = is_parenthesized or "-" in (match["sign"], match["inner_sign"], match["trailing_sign"])
    digits = match["digits"].replace(" ", "").replace("'", "")
    currency = match["trailing_currency"] or match["leading_currency"] or ""
    unit = _CANONICAL_CURRENCIES.get(currency, currency) + _normalize_unit(match["unit"] or "")
    return ParsedNumber(-1 if is_negative else 1, digits, match["exponent"] or "", unit)


def _parse_qualified_number(text: str, qualifier: str) -> ParsedNumber | None:
    number = parse_number(text)
    return None if number is None else number._replace(qualifier=qualifier)


def _normalize_unit(unit: str) -> str:
    """Convert `unit` to lowercase and singular, so that KG, Kg and kgs are all kg.

    The leading M of a unit of one or two letters keeps its case, which distinguishes mega from milli.
    """
    has_mega_prefix = unit[:1] == "M" and len(unit) < 3
    normalized_unit = "M" + unit[1:].lower() if has_mega_prefix else unit.lower()
    if len(normalized_unit) > 2 and normalized_unit.isalpha():
        return normalized_unit.removesuffix("s")
    return normalized_unit


def parse_quantity(text: str) -> ParsedNumber | None:
    """Parse `text` as a number with valid digit grouping, a boolean, a time of day or a duration, or return None."""
    number = parse_number(text)
    if number is not None and (number.digits.isdecimal() or number.list_decimal_marks()):
        return number
    if (boolean_value := _BOOLEAN_VALUES.get(text.lower())) is not None:
        return ParsedNumber(boolean_value, unit=BOOLEAN_UNIT)
    seconds = date_parsing.parse_duration(text)
    return None if seconds is None else ParsedNumber(seconds, unit=DURATION_UNIT)


def parse_numeric_values(texts: Iterable[str], decimal: str = ".") -> list[float]:
    """Return the values of the `texts` that are numbers, and skip the others. `decimal` is the default decimal mark."""
    values = [number.to_float(decimal) for number in map(parse_number, texts) if number is not None]
    return [value for value in values if value is not None]


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def disambiguate_decimal(text: str) -> str:
    """Append a zero to a plain number with three decimals, such as 1.234, whose point could be a group separator."""
    has_three_decimals = text[-4:-3] == "." and "e" not in text
    return text + "0" if has_three_decimals else text
