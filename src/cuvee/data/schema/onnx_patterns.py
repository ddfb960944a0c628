"""RE2 patterns for matching strings in an ONNX graph, which cannot strip a string or change its case."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

_PADDING_PATTERN = "[\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*"
"""The whitespace that `str.strip` removes."""
_ASCII_SYMBOL_PATTERN = re.compile(r"[^ 0-9A-Za-z\x80-\U0010ffff]")
_MAX_EXPONENT = 40  # beyond this power of ten, a number is not written out in full


def pad_pattern(pattern: str) -> str:
    """Extend `pattern` to allow leading and trailing whitespace."""
    return f"{_PADDING_PATTERN}(?:{pattern}){_PADDING_PATTERN}"


def make_pattern(texts: Iterable[str], ignore_case: bool = False) -> str:
    """Return a pattern for any of `texts`, in composed or decomposed Unicode."""
    variants = {unicodedata.normalize(form, text) for text in texts for form in ("NFC", "NFD")}
    pattern = "|".join(map(_escape_text, sorted(variants)))
    return f"(?i:{pattern})" if ignore_case else pattern


def make_number_pattern(value: Decimal) -> str:
    """Return a pattern for `value` with any leading and trailing zeros, and either decimal mark."""
    if abs(value.adjusted()) > _MAX_EXPONENT:
        return make_pattern([str(value)], ignore_case=True)
    integer_part, _, fraction_part = f"{value.copy_abs():f}".partition(".")
    integer_digits = integer_part.lstrip("0")
    fraction_digits = fraction_part.rstrip("0")
    sign = "-" if value < 0 else r"\+?"
    if fraction_digits:
        return f"{sign}0*{integer_digits}[.,]{fraction_digits}0*"
    return f"{sign}0*{integer_digits or 0}(?:[.,]0*)?"


def _escape_text(text: str) -> str:
    """Escape `text` for RE2, which refuses some of the escapes that `re.escape` writes."""
    escaped_text = _ASCII_SYMBOL_PATTERN.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
    return escaped_text.replace(" ", "[ \xa0]")  # normalization turns a no-break space into a space
