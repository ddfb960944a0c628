"""Century inference for years that are written with two digits."""

import re
from collections.abc import Collection
from itertools import pairwise

_PAST_NAME_PATTERN = re.compile(r"birth|born|\bdob\b|b ?day|geburt|naiss|nacim", re.IGNORECASE)
_FUTURE_NAME_PATTERN = re.compile(r"expir|matur|\bdue\b|until|\bend\b|retire|forecast", re.IGNORECASE)
_WORD_BOUNDARY_PATTERN = re.compile(r"_|(?<=[a-z])(?=[A-Z])")  # in snake_case and camelCase
_DEFAULT_HORIZON_YEARS = 8
_FUTURE_HORIZON_YEARS = 60
_MIN_GAP_YEARS = 4
_MAX_RANKED_GAP_YEARS = 30  # wider gaps tie, and the latest wins


def infer_max_two_digit_year(years: Collection[int], name: str, current_year: int) -> int:
    """Return the latest year that two digits represent in the column `name`, whose two-digit values are `years`.

    The result is in the widest gap among those years that is near `current_year`, so that a run of consecutive
    years is not split between centuries.
    """
    horizon = _choose_horizon(name)
    century = current_year // 100 * 100
    candidate_years = sorted(century + shift + year for year in set(years) for shift in (-200, -100, 0, 100, 200))
    gaps = [
        (start, end)
        for start, end in pairwise(candidate_years)
        if end - start >= _MIN_GAP_YEARS
        and start <= current_year + horizon
        and end > current_year - _DEFAULT_HORIZON_YEARS
    ]
    if not gaps:
        return current_year
    gap_start, gap_end = max(gaps, key=_rank_gap)
    midpoint = (gap_start + gap_end) // 2
    return midpoint if horizon else min(midpoint, current_year + _DEFAULT_HORIZON_YEARS)


def _choose_horizon(name: str) -> int:
    """Return how many years into the future the dates of a column called `name` may plausibly extend."""
    words = _WORD_BOUNDARY_PATTERN.sub(" ", name)
    if _PAST_NAME_PATTERN.search(words):
        return 0
    if _FUTURE_NAME_PATTERN.search(words):
        return _FUTURE_HORIZON_YEARS
    return _DEFAULT_HORIZON_YEARS


def _rank_gap(gap: tuple[int, int]) -> tuple[int, int]:
    start, end = gap
    return min(end - start, _MAX_RANKED_GAP_YEARS), start
