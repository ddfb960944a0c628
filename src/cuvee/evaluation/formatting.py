"""Formatting of numbers, lists and labels for reports."""

import math
import unicodedata
from collections.abc import Sequence
from itertools import accumulate
from typing import Any


def format_value(value: Any, is_fraction: bool = False) -> str:
    """Format a float to four significant digits, with an exponent only if extreme, or as a percentage.

    None and NaN become an en dash, a list is formatted item by item, and any other value is converted with `str`.
    """
    if value is None or value != value:
        return "\u2013"
    if isinstance(value, list):
        return format_list([format_value(item) for item in value], quoted=False, max_item_count=6)
    if not isinstance(value, float):
        return str(value)
    if is_fraction:
        return f"{value:.1%}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def format_with_interval(entry: dict[str, Any], is_fraction: bool) -> str:
    """Format the "value" and "interval" of `entry` as "value (lower to upper)"."""
    value = format_value(entry["value"], is_fraction)
    if math.isnan(entry["value"]):
        return value
    lower, upper = entry["interval"]
    return f"{value} ({format_value(lower, is_fraction)} to {format_value(upper, is_fraction)})"


def format_rounded(value: float) -> str:
    """Format `value` to three significant digits, for a sentence or an axis."""
    return format_value(float(f"{value:.3g}"))


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage, with decimals only below 9.5% or where it could be mistaken for 100%."""
    magnitude = abs(fraction)
    if 1e-5 < magnitude < 0.0095:
        return f"{100 * fraction:.2g}%"
    if 0.095 <= magnitude <= 0.99 or fraction in (0, 1) or magnitude > 1:
        return f"{fraction:.0%}"
    return f"{fraction:.1%}"


def format_count(count: int, noun: str) -> str:
    """Format `count` followed by `noun`, in the plural unless `count` is 1."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_list(items: Sequence[Any], quoted: bool = True, max_item_count: int = 10) -> str:
    """Join the first `max_item_count` of `items` with commas, and append the number of omitted items."""
    text = ", ".join(map(repr if quoted else str, items[:max_item_count]))
    omitted_count = len(items) - max_item_count
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def format_target_names(names: Sequence[str]) -> str:
    return format_list(names, quoted=False, max_item_count=3)


def truncate_label(label: Any, width: int) -> str:
    """Return `label` on one line, truncated to `width` characters. A wide East Asian character counts as two."""
    text = "".join(character if character.isprintable() else " " for character in str(label)) or "(missing)"
    end_offsets = list(accumulate(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text))
    if end_offsets[-1] <= width:
        return text
    return text[: sum(offset < width for offset in end_offsets)] + "\u2026"


def format_inline_title(title: str) -> str:
    """Lowercase a metric's `title` for use inside a sentence, unless it starts with an acronym or names a deviance."""
    return title if title[:2].isupper() or title.endswith("deviance") else title.lower()
