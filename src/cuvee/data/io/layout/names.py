"""Column names from one header row or several."""

from collections import Counter

from cuvee.data.io.body import escape_column_name
from cuvee.data.io.options import normalize_name


def build_column_names(header: list[str], width: int) -> list[str]:
    """Return a distinct name for each field of `header`, padded to at least `width` columns.

    An empty name becomes column_N, and a repeated name gets the suffix _2, _3 and so on.
    """
    header_names = [_clean_name(text) for text in header]
    header_names += [""] * (width - len(header_names))
    return _deduplicate_names([name or format_positional_name(index) for index, name in enumerate(header_names)])


def format_positional_name(column_index: int) -> str:
    """Return the name of an unnamed column, which is column_1 for `column_index` 0."""
    return f"column_{column_index + 1}"


def _clean_name(text: str) -> str:
    """Normalize a header field. Return "" if it has only punctuation, unless that is a name such as #, % or $."""
    if any(map(str.isalnum, text)) or text.strip() in "#%$":
        return escape_column_name(normalize_name(text))
    return ""


def _deduplicate_names(names: list[str]) -> list[str]:
    """Append to each repeat in `names` its occurrence number, or the next number that makes it unique."""
    used_names = set(names)
    if len(used_names) == len(names):
        return names
    occurrence_counts: Counter[str] = Counter()
    unique_names = []
    for name in names:
        occurrence_counts[name] += 1
        suffix = occurrence_counts[name]
        if suffix == 1:
            unique_names.append(name)
            continue
        while f"{name}_{suffix}" in used_names:
            suffix += 1
        unique_name = f"{name}_{suffix}"
        used_names.add(unique_name)
        unique_names.append(unique_name)
    return unique_names


def count_distinct_names(names: list[str]) -> int:
    """Return the number of distinct non-empty `names`."""
    return len(set(names) - {""})


def merge_header_rows(names: list[str], adjacent_row: list[str], is_above: bool) -> list[str] | None:
    """Combine `names` with an `adjacent_row` of the same length, or return None if that adds no distinct name.

    A field of the upper row is a group name that spans the empty fields after it, as a survey question spans its
    answers. `is_above` is true if `adjacent_row` is the upper row.
    """
    if is_above and count_distinct_names(adjacent_row) < 2:  # A title, not a row of group names.
        return None
    upper_row = adjacent_row if is_above else names
    lower_row = names if is_above else adjacent_row
    groups = _fill_forward(upper_row)
    group_sizes = Counter(group for group, lower_text in zip(groups, lower_row, strict=True) if lower_text)
    lower_counts = Counter(filter(None, lower_row))
    has_unique_names = is_above and max(lower_counts.values(), default=0) < 2

    def merge_name(name: str, upper_text: str, group: str, lower_text: str) -> str:
        if has_unique_names or not (group and lower_text):
            return name or upper_text or lower_text
        if group_sizes[group] > 1:
            return lower_text if group == lower_text else f"{group} {lower_text}"
        return name if name and lower_counts[name] < 2 else group

    merged_names = list(map(merge_name, names, upper_row, groups, lower_row))
    return merged_names if count_distinct_names(merged_names) > count_distinct_names(names) else None


def _fill_forward(fields: list[str]) -> list[str]:
    """Replace each empty field with the last non-empty one before it, if there is one."""
    filled_fields = []
    last_text = ""
    for text in fields:
        last_text = text or last_text
        filled_fields.append(last_text)
    return filled_fields
