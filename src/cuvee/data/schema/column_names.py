"""Heuristics that guess the role of a column from its name."""

import re

SAVED_INDEX_PATTERN = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)*|\.\.\.1|(?i:row.?names?)|")
"""The names under which pandas and R save a row index, including the empty name."""
_IDENTIFIER_NAME_PATTERN = re.compile(
    r"(.*[\W_])?(?i:id|uid|uuid|index|idx|key)|.*[a-z](Id|ID)|(?i:id[\W_].*|level_0|#|"
    r"(row|record|obs|case|serial|s[lr]?)\W?_?\s?(no|nr|num|number)\.?|row|record|obs|serial|no\.?|nr\.?)"
)
_AMBIGUOUS_NAME_PATTERN = re.compile(
    r"(?i:(?!(.*[\W_])?(row|record|sample|line|orig(inal)?|old|source)[\W_]+(index|idx)$).+[\W_](index|idx|key)|record|obs)"
)
_CONTACT_NAME_PATTERN = re.compile(
    r"(.*[\W_])?(?i:e.?mail|phone|telephone|mobile|ssn|iban|passport)([\W_]?(?i:address|no|number))?"
)
MEASUREMENT_NAME_PATTERN = re.compile(
    r"(.*[\W_])?(?i:(t|time|date|year|yr|quarter|month|week|day|hour|minute|second|period|step|epoch|trend|age|rank)s?)"
    r"([\W_].*)?|.*[a-z](Time|Date|Year|Month|Week|Day|Hour|Step|Rank)s?|x"
)
"""The names under which consecutive integers are a measurement, not row numbers."""


def has_identifier_name(name: str) -> bool:
    """Return whether `name` suggests an identifier or a row number, as `order_id` does."""
    return _IDENTIFIER_NAME_PATTERN.fullmatch(name) is not None


def has_ambiguous_name(name: str) -> bool:
    """Return whether `name` could denote either an identifier or a measurement, as `price_index` could."""
    return _AMBIGUOUS_NAME_PATTERN.fullmatch(name) is not None


def has_contact_name(name: str) -> bool:
    """Return whether `name` suggests personal data, such as an e-mail address or a phone number."""
    return _CONTACT_NAME_PATTERN.fullmatch(name) is not None
