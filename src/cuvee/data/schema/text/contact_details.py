"""E-mail addresses and phone numbers, which identify a person wherever they occur."""

import re
from collections import Counter

from cuvee.data.column import StringColumn

MIN_ENTITY_COUNT = 10
"""The number of distinct values that a column needs for weak evidence, such as its name, to mark it as identifiers."""
_EMAIL_ADDRESS_PATTERN = re.compile(r"[\w.%+'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
_PHONE_NUMBER_PATTERN = re.compile(r"[0-9](?:[ ().-]{0,2}[0-9]){6,}")  # also account and social security numbers


def has_contact_details(column: StringColumn) -> bool:
    """Return whether most of a sample of the distinct values contain an e-mail address or a phone number."""
    values = set(column.sample_values())
    if len(values) < MIN_ENTITY_COUNT and all(map(str.isdecimal, values)):
        return False  # a few long numbers are more likely product or account codes
    match_count = sum(1 for _, details in map(_split_contact_details, values) if details)
    return match_count > len(values) / 2


def extract_contact_details(column: StringColumn) -> tuple[StringColumn, Counter[str]]:
    """Return `column` without its e-mail addresses and phone numbers, and the row count of each of those."""
    remainders = []
    row_counts: Counter[str] = Counter()
    for text, row_count in zip(column.categories, column.count_categories().tolist(), strict=True):
        remainder, details = _split_contact_details(text)
        remainders.append(remainder)
        for detail in details:
            row_counts[detail] += row_count
    return StringColumn.from_codes(remainders, column.codes), row_counts


def _split_contact_details(text: str) -> tuple[str, list[str]]:
    """Return `text` without its contact details, and those details in lower case."""
    patterns = (_EMAIL_ADDRESS_PATTERN, _PHONE_NUMBER_PATTERN) if "@" in text else (_PHONE_NUMBER_PATTERN,)
    remainder = text
    details = []
    for pattern in patterns:
        if matches := pattern.findall(remainder):
            details += [match.lower() for match in matches]
            remainder = pattern.sub(" ", remainder)
    return remainder, details
