"""Inference of the separator and the number of columns from the start of a text."""

import re
from collections import Counter
from itertools import chain
from typing import NamedTuple

from cuvee.data.io.delimited.tokenizer import split_raw_text, take_nonblank_rows
from cuvee.errors import CuveeError
from cuvee.utils.option_names import format_option

_SINGLE_CHARACTER_SEPARATORS = "\t;|,"
"""In order of preference, if they split the text equally well."""
_SEPARATORS_BY_ALIAS = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
_NUMBER = re.compile(r"\s*[-+<>]?\d[\d.,]*\s*")
_LEADING_DIGIT = re.compile(r"\b\d")
_SYMBOL_RUN = re.compile(r"[:;|~^@#$*!&=<>+]{2,}|<SEP>")

_PREFIX_CHARACTER_COUNT = 1 << 15
"""Separators and columns are counted in this many characters."""
_MAX_COUNTED_LINE_COUNT = 40
_MIN_COUNTED_LINE_COUNT = 21
"""With fewer lines, counting characters is not enough evidence of a separator."""
_MAX_SPLIT_ROW_COUNT = 200
_MAX_HEADER_ROW_COUNT = 9
"""A header is looked for in this many rows."""
_MAX_NUMBER_ROW_COUNT = 12
"""Numbers are counted in this many rows."""
_CONSISTENCY_TOLERANCE = 0.1
"""Separators within this distance of the best consistency are tied."""
_MIN_SPACE_CONSISTENCY = 0.6
_MIN_SPACE_ADVANTAGE = 0.3
"""The consistency of spaces must exceed that of the competing separators by this much."""
_MAX_COMPETING_CONSISTENCY = 0.7
"""From this consistency on, spaces cannot have `_MIN_SPACE_ADVANTAGE`, and are not tried."""
_TAB_CONSISTENCY_TOLERANCE = 0.01
_MIN_SINGLE_SEPARATOR_FRACTION = 0.75


class _SplitScore(NamedTuple):
    """How well a separator splits the first rows of a text."""

    consistency: float = 0.0
    """The fraction of the rows that have the modal width."""
    has_header: bool = False
    """Whether an early row has the modal width and no numbers."""
    number_count: int = 0
    """The number of sampled fields that are numbers."""
    has_full_first_row: bool = False
    """Whether the first row has the modal width."""

    @property
    def tie_breaker(self) -> tuple[bool, int, bool]:
        return self.has_header, self.number_count, self.has_full_first_row


def parse_separator(option_value: str) -> str:
    """Return the separator that the user's `option_value` stands for, such as a tab for "tab"."""
    separator = _SEPARATORS_BY_ALIAS.get(option_value, option_value)
    if not separator or not set(separator).isdisjoint('"\r\n'):
        raise CuveeError(
            f"{format_option('separator')} must be tab, space, or text with no quote or line break;"
            f" got {option_value!r}."
        )
    return separator


def infer_separator(sample: str) -> str:
    """Return a separator that gives nearly every row of `sample` the same width.

    Of several, prefer one that yields a header, and then one that yields more numbers. A space stands for any run of
    spaces and tabs.
    """
    lines = sample[:_PREFIX_CHARACTER_COUNT].split("\n", _MAX_COUNTED_LINE_COUNT)[:-1] or [sample]
    candidates = _list_candidates(lines)
    if separator := _find_separator_by_counting(lines, candidates):
        return separator

    scores = {
        separator: _score_separator(sample, separator) if separator in sample else _SplitScore()
        for separator in candidates
    }
    if _is_space_separated(sample, scores):
        return " "
    best_consistency = max(score.consistency for score in scores.values())
    min_consistency = max(best_consistency - _CONSISTENCY_TOLERANCE, 0)
    if tied_separators := [separator for separator, score in scores.items() if score.consistency > min_consistency]:
        return max(tied_separators, key=lambda separator: scores[separator].tie_breaker)
    return max(",\t;|", key=lines[0].count)


def _list_candidates(lines: list[str]) -> list[str]:
    """Return the single-character separators, and the most frequent run of symbols in `lines` if it may be one."""
    candidates = list(_SINGLE_CHARACTER_SEPARATORS)
    nonblank_lines = [line for line in lines if line.strip()]
    run_counts = Counter(_SYMBOL_RUN.findall("\n".join(nonblank_lines)))
    if not run_counts:
        return candidates
    run = max(run_counts, key=run_counts.__getitem__)
    if not _may_be_separator(run, nonblank_lines):
        return candidates
    return [*(separator for separator in candidates if separator not in run), run]


def _may_be_separator(run: str, lines: list[str]) -> bool:
    """Return whether a `run` of symbols may be the separator of the non-blank `lines`."""
    remainders = [line.replace(run, "") for line in lines if run in line]
    if 2 * len(remainders) <= len(lines):
        return False
    # Only a title may precede the first line with the run. A line of one word is the header of a single column.
    first_line = lines[0]
    if run not in first_line and " " not in first_line.strip():
        return False
    # The run in `a;b;;` is two separators around an empty field.
    for separator in set(run).intersection(_SINGLE_CHARACTER_SEPARATORS):
        line_count = sum(separator in remainder for remainder in remainders)
        if line_count > _MIN_SINGLE_SEPARATOR_FRACTION * len(remainders):
            return False
        if run not in first_line and separator in first_line:
            return False
    return True


def _find_separator_by_counting(lines: list[str], candidates: list[str]) -> str | None:
    """Return the only one of `candidates` that is in all `lines`, if it is in each twice or more, or else None.

    This fast path decides a typical file without splitting it.
    """
    if len(lines) < _MIN_COUNTED_LINE_COUNT:
        return None
    separators = [separator for separator in candidates if all(separator in line for line in lines)]
    if len(separators) == 1 and all(line.count(separators[0]) > 1 for line in lines):
        return separators[0]
    return None


def _score_separator(sample: str, separator: str) -> _SplitScore:
    """Split the first rows of `sample` at `separator`, and score the result."""
    rows = [row.values for row in take_nonblank_rows(split_raw_text(sample, separator), _MAX_SPLIT_ROW_COUNT)]
    later_rows = rows[len(rows) // 3 :]  # The first rows may be notes, and R writes a header that is one field short.
    width_counts = Counter(len(fields) for fields in later_rows if len(fields) > 1)
    if not width_counts:
        return _SplitScore()
    modal_width, modal_row_count = width_counts.most_common(1)[0]
    has_header = any(
        len(fields) == modal_width and not _LEADING_DIGIT.search(" ".join(fields))
        for fields in rows[:_MAX_HEADER_ROW_COUNT]
    )
    sampled_rows = later_rows[:: len(later_rows) // _MAX_NUMBER_ROW_COUNT + 1]
    sampled_fields = chain.from_iterable(fields for fields in sampled_rows if len(fields) > 1)
    return _SplitScore(
        consistency=modal_row_count / len(later_rows),
        has_header=has_header,
        number_count=len(list(filter(_NUMBER.fullmatch, sampled_fields))),
        has_full_first_row=len(rows[0]) == modal_width,
    )


def _is_space_separated(sample: str, scores: dict[str, _SplitScore]) -> bool:
    """Return whether runs of spaces split `sample` clearly better than the separators in `scores`.

    Text values contain spaces too, so spaces are a last resort. Tabs may be part of the runs, so they compete only if
    they yield numbers or a header.
    """
    tab_score = scores["\t"]
    is_tab_competing = tab_score.number_count > 0 or tab_score.has_header
    competing_consistency = max(
        score.consistency for separator, score in scores.items() if separator != "\t" or is_tab_competing
    )
    if competing_consistency >= _MAX_COMPETING_CONSISTENCY:
        return False
    min_consistency = max(
        _MIN_SPACE_CONSISTENCY,
        competing_consistency + _MIN_SPACE_ADVANTAGE,
        tab_score.consistency - _TAB_CONSISTENCY_TOLERANCE,
    )
    space_score = _score_separator(sample, " ")
    return space_score.consistency > min_consistency and space_score.number_count > 0


def count_columns(sample: str, separator: str) -> int:
    """Return the most frequent width above 1 of the first rows of `sample`, or 1. The first width wins a tie."""
    rows = take_nonblank_rows(split_raw_text(sample[:_PREFIX_CHARACTER_COUNT], separator), _MAX_SPLIT_ROW_COUNT)
    width_counts = Counter(len(row.values) for row in rows)
    return max(width_counts, key=lambda width: (width > 1, width_counts[width]), default=1)
