"""The decision rule of a binary classifier: its positive class, and the probability threshold for predicting it."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from cuvee.data.column import format_category
from cuvee.data.number_parsing import PLAIN_NUMBER_PATTERN
from cuvee.errors import CuveeError
from cuvee.utils.option_names import format_option

_AFFIRMATIVE_WORDS = ("true", "yes")
_NEGATIVE_WORDS = ("false", "no")
_ABBREVIATED_PAIRS = (("1", "0"), ("1", "-1"), ("y", "n"), ("t", "f"))  # affirmative only beside their opposites
COST_NAMES = ("false_positive", "false_negative")
_MAX_LISTED_LABEL_COUNT = 30


def infer_positive_index(labels: Sequence[Any], class_totals: Sequence[float]) -> int:
    """Return the index of the one of two `labels` that means 1, true or yes, or else of the smaller class total."""
    index = find_affirmative_label_index(labels)
    if index is not None:
        return index
    return 1 if class_totals[1] <= class_totals[0] else 0


def resolve_positive_index(
    requested: Any,
    labels: Sequence[Any],
    class_totals: Sequence[float],
    option: str,
    labels_by_code: Mapping[str, Any] | None = None,
) -> int | None:
    """Return the index of the positive class, `requested` or else inferred, or None unless there are two `labels`.

    `class_totals` is each class's total sample weight. A file's codes, in `labels_by_code`, may name the classes too.
    """
    if len(labels) != 2:
        if requested is not None:
            raise CuveeError(f"{option} applies only to a target of two classes.")
        return None
    if requested is not None:
        return find_label_index(requested, labels, option, labels_by_code)
    coded_labels = {code: label for code, label in (labels_by_code or {}).items() if label in labels}
    if len(coded_labels) == 2:
        code_index = find_affirmative_label_index(list(coded_labels))
        if code_index is not None:
            return labels.index(list(coded_labels.values())[code_index])
    return infer_positive_index(labels, class_totals)


def find_affirmative_label_index(labels: Sequence[Any]) -> int | None:
    """Return the index of the one of two `labels` that means 1, true or yes, or None if neither does."""
    words = [format_category(label).strip().lower() for label in labels]
    for index, word in enumerate(words):
        opposite = words[1 - index]
        if word in _AFFIRMATIVE_WORDS or opposite in _NEGATIVE_WORDS or (word, opposite) in _ABBREVIATED_PAIRS:
            return index
    return None


def find_label_index(
    requested: Any, labels: Sequence[Any], option: str, labels_by_code: Mapping[str, Any] | None = None
) -> int:
    """Return the index of the class that a user has named, by its label or by its key in `labels_by_code`."""
    if requested in labels:
        return list(labels).index(requested)
    requested_text = format_category(requested).strip()
    for normalize in (str, str.lower):
        for index, label in enumerate(labels):
            if normalize(format_category(label)) == normalize(requested_text):
                return index
    if PLAIN_NUMBER_PATTERN.fullmatch(requested_text):  # such as 0.5 for the class 0.50
        candidates = labels_by_code or {format_category(label): label for label in labels}
        matches = [
            label
            for code, label in candidates.items()
            if PLAIN_NUMBER_PATTERN.fullmatch(code) and float(code) == float(requested_text)
        ]
        if len(matches) == 1 and matches[0] in labels:
            return list(labels).index(matches[0])
    listed_labels = ", ".join(map(str, labels[:_MAX_LISTED_LABEL_COUNT]))
    raise CuveeError(f"{option}: there is no class {requested!r}. The classes are {listed_labels}.")


def parse_costs(costs: Any) -> tuple[float, float]:
    """Return the costs of a false positive and a false negative, from a dict, a pair, or text such as "1,10"."""
    values = costs
    if isinstance(costs, Mapping):
        values = [costs[name] for name in COST_NAMES] if set(costs) == set(COST_NAMES) else []
    elif isinstance(costs, str):
        values = costs.split(",")
    try:
        numbers = [float(value) for value in values]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != 2 or not all(0 < number < float("inf") for number in numbers):
        raise CuveeError(
            f"{format_option('costs')} must be two positive numbers, for false_positive and false_negative,"
            f" such as {format_option('costs', '1,10')}; got {costs!r}."
        )
    return numbers[0], numbers[1]


def resolve_threshold(threshold: Any, costs: tuple[float, float] | None, odds_factor: float) -> float | None:
    """Return `threshold`, or the threshold that minimizes the expected `costs`, or None if both are None.

    `odds_factor` is the factor by which class weights have multiplied the positive class's odds.
    """
    if costs is not None:
        if threshold is not None:
            raise CuveeError(
                f"{format_option('costs')} determines {format_option('threshold')}. Give one or the other."
            )
        false_positive_cost, false_negative_cost = costs
        return false_positive_cost * odds_factor / (false_positive_cost * odds_factor + false_negative_cost)
    if threshold is None:
        return None
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise CuveeError(f"{format_option('threshold')} must be a probability from 0 to 1; got {threshold!r}.")
    return float(threshold)
