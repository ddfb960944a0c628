"""Choose each target's representation: typed values, a file's codes, or the text in which its classes are written."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cuvee.data.column import format_category
from cuvee.data.io.reader import ReadResult
from cuvee.data.missing_values import DEFAULT_MISSING_MARKERS
from cuvee.data.schema.dataframes import convert_series
from cuvee.data.schema.schema import Table
from cuvee.errors import MessageCallback
from cuvee.utils.option_names import format_option
from cuvee.workflow.class_codes import MAX_INFERRED_CLASS_COUNT, are_distinguishable
from cuvee.workflow.task import is_binary_flag

_DECIMAL_NUMBER = r"^-?[0-9]+([.,][0-9]+)?$"
_MAX_MISSING_WORD_COUNT = 3
_TRAILING_ZERO = r"\.[0-9]{1,2}0$"


def read_targets(
    read_result: ReadResult,
    table: Table,
    features: Table,
    names: Sequence[str],
    task: str | None,
    on_warning: MessageCallback,
) -> pl.DataFrame:
    """Return the target columns `names` of `table` for `task`, which is None if it is to be inferred."""
    columns = [convert_series(read_result.dataframe[name], table) for name in names]
    if len(columns) > 1 or task == "regression":
        return pl.DataFrame([_select_codes(column, read_result, task) for column in columns])
    if _has_word_classes(columns[0], table, task):
        source = read_result.dataframe[names[0]].str.strip_chars()
        return source.set(source.is_in([*DEFAULT_MISSING_MARKERS, *table.schema.missing_markers]), None).to_frame()
    return _restore_class_text(columns[0], read_result.dataframe[names[0]], features, task, on_warning).to_frame()


def map_codes_to_labels(read_result: ReadResult, name: str) -> dict[str, str]:
    """Map each code of column `name` to its value label. The result is empty for an unlabelled column."""
    if name not in read_result.label_codes:
        return {}
    pairs = (
        pl.DataFrame({"code": read_result.label_codes[name], "label": read_result.dataframe[name]})
        .drop_nulls()
        .unique()
    )
    return {format_category(code): label for code, label in pairs.sort("code").iter_rows()}


def _has_word_classes(column: pl.Series, table: Table, task: str | None) -> bool:
    """Return whether the recurring words of a numeric target are classes beside its numbers, and not missing values."""
    words = table.schema.column_types[column.name].words
    if not words or not column.dtype.is_numeric():
        return False
    has_many_words = len(words) > _MAX_MISSING_WORD_COUNT or column.null_count() > len(column) / 2
    return task is not None or (has_many_words and column.n_unique() <= MAX_INFERRED_CLASS_COUNT)


def _select_codes(column: pl.Series, read_result: ReadResult, task: str | None) -> pl.Series:
    """Replace value labels with their codes, unless only the labels say yes or no in a multi-label target."""
    codes = read_result.label_codes.get(column.name)
    if codes is None or (task != "regression" and is_binary_flag(column) and not is_binary_flag(codes)):
        return column
    return codes


def _restore_class_text(
    column: pl.Series, source: pl.Series, features: Table, task: str | None, on_warning: MessageCallback
) -> pl.Series:
    """Return the text in `source` if `column`, its parsed numbers, would merge or rename classes such as 1.10.

    If `task` is None, two spellings of one number are classes only if `features` tell their rows apart.
    """
    if source.dtype != pl.String or not column.dtype.is_numeric():
        return column
    if task is None and column.n_unique() > MAX_INFERRED_CLASS_COUNT:
        return column
    row_classes = _identify_classes(column, source)
    if row_classes is None:
        return column
    classes = row_classes.drop_nulls().group_by("value", "key", "label").len().sort("value", "key")
    # A spelling that occurs once is a typing error.
    collisions = classes.filter(pl.col("len") > 1).filter(pl.col("value").is_duplicated())
    labels = row_classes["label"].alias(column.name)

    if collisions.is_empty():
        is_classification = task is not None or len(classes) == 2
        has_trailing_zero = classes["key"].str.contains(_TRAILING_ZERO).any()
        if not (is_classification and has_trailing_zero and classes["value"].is_unique().all()):
            return column
        return labels.cast(pl.Enum(classes["label"])) if task == "ordinal" else labels
    if task is not None:
        return labels

    pairs = [group["label"][:2].to_list() for group in collisions.partition_by("value")]
    for pair in pairs:
        first_indices, second_indices = (np.flatnonzero(labels.eq_missing(label)) for label in pair)
        if are_distinguishable(first_indices, second_indices, features):
            on_warning(
                f"The target {column.name!r} has both {pair[0]!r} and {pair[1]!r}, and their rows differ, so its values"
                f" are read as classes. Give {format_option('task', 'regression')} to read them as numbers."
            )
            return labels
    on_warning(
        f"The target {column.name!r} has both {pairs[0][0]!r} and {pairs[0][1]!r}, which are read as one number."
        f" Give {format_option('task', 'classification')} to keep them distinct."
    )
    return column


def _identify_classes(column: pl.Series, source: pl.Series) -> pl.DataFrame | None:
    """Return each row's `value`, class `key` and class `label`, or None unless `source` is plain decimal numbers.

    The key ignores the differences that programs introduce: the decimal mark, a zero fraction and the sign of zero.
    The label is the key's first spelling.
    """
    text = source.str.strip_chars().set(column.is_null(), None)
    keys = text.str.replace(",", ".").str.replace(r"\.0+$", "").str.replace("^-0$", "0")
    if not (text.str.contains(_DECIMAL_NUMBER).all() and keys.cast(pl.Float64, strict=False).eq_missing(column).all()):
        return None
    row_classes = pl.DataFrame({"value": column, "key": keys, "text": keys if column.dtype.is_integer() else text})
    return row_classes.select("value", "key", label=pl.col("text").first().over("key"))
