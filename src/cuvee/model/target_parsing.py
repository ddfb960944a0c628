"""Parsing the true targets of test rows to match a model's targets."""

from typing import Any

import numpy as np

from cuvee.data.column import factorize, format_category
from cuvee.data.schema.category import CategoryType
from cuvee.data.schema.inference import parse_numeric_targets
from cuvee.errors import CuveeError


def parse_numeric_y_true(y: Any, target_names: list[str]) -> Any:
    """Return `y` as finite numbers of shape (rows, targets)."""
    values = _to_array(y, len(target_names))
    numbers = parse_numeric_targets(values)
    if numbers is None or not np.isfinite(numbers).all():
        raise CuveeError("The target must hold a number in every row. Drop the rows that lack one.")
    return numbers.reshape(len(values), len(target_names))


def parse_class_y_true(y: Any, model_labels: list[Any]) -> tuple[Any, list[Any]]:
    """Return each row's class index, and the labels: `model_labels`, then those that only `y` has."""
    values = _to_array(y, 1).ravel()
    unique_values: Any
    codes: Any
    if values.dtype.kind in "OU":
        unique_values, codes = factorize(values.tolist())
    else:
        unique_values, codes = np.unique(values, return_inverse=True)

    labels = list(model_labels)
    indices_by_text = {format_category(label): index for index, label in enumerate(labels)}
    category_type = CategoryType(list(indices_by_text))
    class_indices_by_code = []
    for value in np.asarray(unique_values, object).tolist():
        text = category_type.match_category(format_category(value))
        if not text:
            raise CuveeError("The target must hold a class in every row. Drop the rows that lack one.")
        if text not in indices_by_text:
            indices_by_text[text] = len(labels)
            labels.append(value)
        class_indices_by_code.append(indices_by_text[text])

    class_indices = np.array(class_indices_by_code, np.int64)[codes]
    if len(class_indices) and (class_indices >= len(model_labels)).all():
        raise CuveeError(
            f"None of the target's values, such as {labels[-1]!r}, is among the model's classes, {model_labels[:20]}."
        )
    return class_indices, labels


def _to_array(y: Any, target_count: int) -> Any:
    if np.ma.is_masked(y):
        raise CuveeError("The target has masked values. Drop the rows that lack one.")
    values = np.asarray(y)
    if values.size != len(values) * target_count:
        raise CuveeError(f"The model predicts {target_count} targets, but y has shape {values.shape}.")
    return values
