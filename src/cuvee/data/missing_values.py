"""The strings that denote a missing value."""

DEFAULT_MISSING_MARKERS = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "<NA>", "\\N")
"""The markers that apply to a column of any type."""

_WORD_MARKERS = ("none", "null", "nil", "na", "n.a.", "nat", "missing", "nd", "n.d.", "(x)")
_PUNCTUATION_MARKERS = ("-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", ":")
_ASTERISK_MARKERS = tuple("*" * length for length in range(2, 9))
_EXCEL_ERRORS = ("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
_LOWERCASE_MARKERS = frozenset(
    (
        *_WORD_MARKERS,
        *_PUNCTUATION_MARKERS,
        *_ASTERISK_MARKERS,
        *_EXCEL_ERRORS,
        *map(str.lower, DEFAULT_MISSING_MARKERS),
    )
)


def is_missing_marker(text: str) -> bool:
    """Return whether `text` denotes a missing value in a column of numbers or dates.

    Do not apply this to a column of strings, in which `None` may be a category.
    """
    return text.lower() in _LOWERCASE_MARKERS
