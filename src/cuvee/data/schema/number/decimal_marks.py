"""The evidence in a column of strings for its decimal mark."""

import re

import numpy as np

from cuvee.data.number_parsing import PLAIN_NUMBER_PATTERN
from cuvee.data.schema.format_votes import FormatVotes
from cuvee.data.schema.scan import StringScan

_AMBIGUOUS_POINT_PATTERN = r"^\s*[-+]?[1-9][0-9]{0,2}\.[0-9]{3}\s*$"
"""Matches a number such as 1.234, whose point could be a thousands separator."""
_SAMPLE_SIZE = 20


def count_decimal_votes(scan: StringScan) -> None:
    """Set `scan.votes`, and set `scan.ambiguous_value` if some value is valid with either decimal mark."""
    votes = FormatVotes()
    scan.votes = votes
    for number, row_count in scan.get_parsed_counts():
        decimal_marks = number.list_decimal_marks()
        if len(decimal_marks) == 1:
            votes.add_vote(decimal_marks[0], row_count)
        elif not number.digits.isdecimal():
            scan.ambiguous_value = number.digits
            votes.ambiguous_row_count += row_count
    # If nothing suggests a decimal comma, a sample determines the mark and costs less than a search.
    may_have_comma = scan.ambiguous_value or votes.row_counts[","] or scan.training_format == ","
    if not may_have_comma and any(map(_has_unambiguous_point, scan.column.sample_values()[:_SAMPLE_SIZE])):
        votes.add_vote(".")
    elif len(scan.fallback_row_indices) < len(scan.column):
        _count_bulk_votes(scan, votes)


def _count_bulk_votes(scan: StringScan, votes: FormatVotes) -> None:
    """Add to `votes` the rows that were parsed in bulk and contain a point."""
    point_mask = scan.column.match_strings(r"\.") & np.isfinite(scan.values)
    if not point_mask.any():
        return
    ambiguous_mask = scan.column.match_strings(_AMBIGUOUS_POINT_PATTERN)
    unambiguous_values = scan.values[point_mask & ~ambiguous_mask]
    votes.add_vote(".", row_count=len(unambiguous_values), distinct_count=len(np.unique(unambiguous_values)))
    votes.ambiguous_row_count += int(np.count_nonzero(ambiguous_mask))
    if ambiguous_mask.any() and not scan.ambiguous_value:
        scan.ambiguous_value = f"{scan.values[ambiguous_mask.argmax()]:.3f}"


def _has_unambiguous_point(text: str) -> bool:
    return (
        "." in text
        and PLAIN_NUMBER_PATTERN.fullmatch(text) is not None
        and not re.match(_AMBIGUOUS_POINT_PATTERN, text)
    )


def reparse_points_as_thousands(scan: StringScan) -> None:
    """Correct `scan.values` for a decimal comma: the bulk parse read 1.234 as a fraction, but it is 1234."""
    ambiguous_mask = scan.column.match_strings(_AMBIGUOUS_POINT_PATTERN)
    scan.values[ambiguous_mask] = np.round(1000 * scan.values[ambiguous_mask])
