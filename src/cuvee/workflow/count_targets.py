"""Distinguishing a count target from ratings and class codes, by its name and its distribution."""

import re
from typing import Any

import numpy as np

_COUNT_WORDS = {
    *("count", "counts", "cnt", "num", "number", "n", "nb", "nclaims", "frequency", "freq", "qty", "quantity"),
    *("claims", "visits", "orders", "calls", "clicks", "defects", "accidents", "incidents", "goals", "children"),
}
NOMINAL_WORDS = {"class", "label", "category", "type", "kind", "group", "cluster", "code", "status", "state", "species"}
_GRADE_WORDS = {
    "grade",
    "level",
    "rating",
    "quality",
    "score",
    "stage",
    "severity",
    "stars",
    "rank",
    "priority",
    "tier",
}
_CLASS_WORDS = NOMINAL_WORDS | _GRADE_WORDS
_MAX_HISTOGRAM_SIZE = 12  # with more distinct values, the shape of the histogram is not tested


def split_column_name(name: str) -> list[str]:
    """Split a column name in snake case or camel case into lowercase words."""
    return re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def has_quantity_name(name: str) -> bool:
    """Return whether `name` suggests a count or a grade."""
    return not (_COUNT_WORDS | _GRADE_WORDS).isdisjoint(split_column_name(name))


def is_count_target(name: str, integers: Any) -> bool:
    """Return whether `integers` are counts: by `name`, or because they start at zero and are unimodal and skewed."""
    words = set(split_column_name(name))
    values = integers.astype(np.float64)
    unique_values, frequencies = np.unique(values, return_counts=True)
    if len(unique_values) < 3 or unique_values[0] < 0 or words & _CLASS_WORDS:
        return False
    if words & _COUNT_WORDS:
        return True

    is_dispersed = values.var() > 0.7 * values.mean()  # a Poisson variable's variance equals its mean
    is_skewed = np.mean((values - values.mean()) ** 3) > 0.3 * values.std() ** 3
    if not (is_dispersed and is_skewed):
        return False
    if len(unique_values) > _MAX_HISTOGRAM_SIZE:
        return bool(unique_values[0] <= 1)

    changes = np.diff(frequencies)
    rises_away_from_mode = np.where(np.arange(len(changes)) < frequencies.argmax(), -changes, changes)
    is_unimodal = (rises_away_from_mode < 2.5 * np.sqrt(frequencies[1:] + frequencies[:-1])).all()
    has_thin_tail = frequencies[-1] <= max(0.02 * len(values), min(4, 0.1 * len(values)))
    return bool(unique_values[0] == 0 and is_unimodal and has_thin_tail)
