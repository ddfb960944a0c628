"""Testing whether a text column's accents predict the target, as Vietnamese tone marks can."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from cuvee.data.column import StringColumn
from cuvee.data.schema.schema import Table
from cuvee.data.schema.text.normalization import normalize_text
from cuvee.data.schema.text.text_type import TextType
from cuvee.features.group_effects import compute_group_p_value
from cuvee.utils.arrays import Float64Array, IndexArray

_MAX_SAMPLE_CHARACTER_COUNT = 300_000
_SIGNIFICANCE_LEVEL = 0.001


def retain_informative_accents(table: Table, targets: Float64Array) -> Table:
    """Return `table` with accents retained in each text column where they predict `targets`, shape (targets, rows)."""
    changed_types = {}
    for name, column_type in table.schema.column_types.items():
        if not isinstance(column_type, TextType):
            continue
        column = table.columns[name].to_string_column()
        if not _has_accents(column):
            continue
        row_count = column_type.count_rows_within(column, _MAX_SAMPLE_CHARACTER_COUNT) + 1
        row_indices = np.random.default_rng(0).permutation(len(column))[:row_count]
        p_value = _compute_accent_p_value(column.take_rows(row_indices), targets[:, row_indices].T)
        if p_value < _SIGNIFICANCE_LEVEL:
            changed_types[name] = replace(column_type, normalization="accents")
    return table.with_schema(table.schema.replace_columns(changed_types)) if changed_types else table


def _has_accents(column: StringColumn) -> bool:
    characters = set("".join(category for category in column.categories if not category.isascii()))
    return any(normalize_text(character, "accents") != normalize_text(character, "signs") for character in characters)


def _compute_accent_p_value(column: StringColumn, targets: Float64Array) -> float:
    """Test whether words that differ only in accents have the same mean `targets`, of shape (rows, targets)."""
    group_codes: list[IndexArray] = []
    deviations: list[Float64Array] = []
    for variants in _group_rows_by_variant(column):
        if len(variants) < 2:
            continue
        mean = targets[np.concatenate(variants)].mean(axis=0)
        for row_indices in variants:
            group_codes.append(np.full(len(row_indices), len(group_codes)))
            deviations.append(targets[row_indices] - mean)
    if not group_codes:
        return 1.0
    return compute_group_p_value(np.concatenate(group_codes), np.concatenate(deviations))


def _group_rows_by_variant(column: StringColumn) -> list[list[list[int]]]:
    """Return, for each word without its accents, the row indices of each of its variants in `column`."""
    words_by_code = [dict.fromkeys(normalize_text(category, "accents").split()) for category in column.categories]
    row_indices_by_word = defaultdict(list)
    for row_index, code in enumerate(column.codes.tolist()):
        for word in words_by_code[code]:
            row_indices_by_word[word].append(row_index)
    variants_by_word = defaultdict(list)
    for word, row_indices in row_indices_by_word.items():
        unaccented_word = word if word.isascii() else normalize_text(word, "signs").strip()
        variants_by_word[unaccented_word].append(row_indices)
    return list(variants_by_word.values())
