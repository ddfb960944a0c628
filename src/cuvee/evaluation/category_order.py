"""Inference of the natural order of a column's categories, for plots and tables."""

import re

_ORDINAL_SCALES = [
    scale.split(",")
    for scale in (
        "none,very low,low,lower,mid,middle,medium,moderate,average,upper,high,very high",
        "xxs,xs,s,small,m,medium,l,large,xl,xxl",
        "very poor,very bad,poor,bad,fair,average,good,very good,great,excellent",
        "never,rarely,seldom,sometimes,often,usually,always",
        "strongly disagree,disagree,neutral,agree,strongly agree",
        "none,mild,moderate,severe,critical",
        "first,second,third,fourth,fifth",
        "spring,summer,autumn,fall,winter",
        "mon,monday,tue,tuesday,wed,wednesday,thu,thursday,fri,friday,sat,saturday,sun,sunday",
        "jan,january,feb,february,mar,march,apr,april,may,jun,june,jul,july,aug,august,sep,september,oct,october,"
        "nov,november,dec,december",
    )
]
_GRADE_PATTERN = re.compile(r"([A-Za-z])([0-9]*)([+-]?)")
_NUMBER_PATTERN = re.compile(r"(?:(?<![\w])-)?[0-9][0-9,]*(?:\.[0-9]+)?(?:[kK]\b)?")
_UPPER_BOUND_PATTERN = re.compile(r"<|(?<![a-z])(lt|under|less|below|up to)(?![a-z])", re.IGNORECASE)
_GRADE_SIGN_RANKS = {"+": 0, "": 1, "-": 2}
_MIN_ORDERED_FRACTION = 0.7  # of the categories, which must have distinct sort keys


def infer_category_order(categories: list[str], declared_order: list[str] | None = None) -> list[str] | None:
    """Return `categories` in their natural order, or None if they have none.

    The order is `declared_order`, or else that of a known ordinal scale, of grades such as "B2", or of the first
    number in each category. Categories that the order does not cover come last.
    """
    non_empty_categories = [category for category in dict.fromkeys(categories) if category]
    sort_keys = _compute_sort_keys(non_empty_categories, declared_order)
    if len(set(sort_keys.values())) < max(_MIN_ORDERED_FRACTION * len(non_empty_categories), 2):
        return None
    unordered_categories = [category for category in categories if category not in sort_keys]
    return sorted(sort_keys, key=sort_keys.__getitem__) + unordered_categories


def _compute_sort_keys(categories: list[str], declared_order: list[str] | None) -> dict[str, tuple[float, ...]]:
    """Return the sort key of each category that has one, by the first rule that applies."""
    if declared_order:
        return {category: (declared_order.index(category),) for category in categories if category in declared_order}

    normalized_names = {category: category.lower().replace("_", " ") for category in categories}
    for scale in _ORDINAL_SCALES:
        if set(normalized_names.values()) <= set(scale):
            return {category: (scale.index(name),) for category, name in normalized_names.items()}

    grade_matches = [_GRADE_PATTERN.fullmatch(category) for category in categories]
    if all(grade_matches):
        return {
            match[0]: (ord(match[1]), int(match[2] or 0), _GRADE_SIGN_RANKS[match[3]])
            for match in grade_matches
            if match
        }

    sort_keys: dict[str, tuple[float, ...]] = {}
    for category in categories:
        if match := _NUMBER_PATTERN.search(category):
            # "under 18" precedes "18 to 25".
            sort_keys[category] = (_parse_number(match[0]), not _UPPER_BOUND_PATTERN.search(category))
    return sort_keys


def _parse_number(text: str) -> float:
    """Parse a number that may have thousands separators and the suffix "k"."""
    multiplier = 1000 if text[-1] in "kK" else 1
    return float(text.rstrip("kK").replace(",", "")) * multiplier
