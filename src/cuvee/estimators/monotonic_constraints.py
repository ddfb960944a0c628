"""Parse and validate the `monotonic_cst` parameter."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cuvee.data.io.options import check_columns_exist
from cuvee.data.schema.schema import Schema, find_column_indices
from cuvee.errors import CuveeError
from cuvee.model.targets import TargetSpec

_ORDERED_TYPE_NAMES = ("number", "date")


def parse_monotonic_constraints(
    monotonic_cst: Any, schema: Schema, target_spec: TargetSpec, positive_index: int
) -> dict[str, int]:
    """Return the direction, 1 or -1, of the members' scores along each constrained column, by column name.

    Columns that the model ignores are omitted. For a binary target, `monotonic_cst` constrains the probability of the
    class at `positive_index`.
    """
    if monotonic_cst is None:
        return {}
    sign_by_name = _resolve_column_names(monotonic_cst, schema)
    for name, sign in sign_by_name.items():
        _check_constraint(name, sign, schema)
    if target_spec.link == "softmax" and any(sign_by_name.values()):
        raise CuveeError("A monotonic constraint needs a numeric target or two classes, but y has more classes.")
    # A binary classifier's score is the logit of class 1.
    score_sign = -1 if target_spec.is_classification and positive_index == 0 else 1
    return {name: int(sign) * score_sign for name, sign in sign_by_name.items() if sign and name in schema.column_types}


def _resolve_column_names(monotonic_cst: Any, schema: Schema) -> dict[str, Any]:
    """Return the values of `monotonic_cst`, a mapping or an array-like with one value per column, by column name."""
    if isinstance(monotonic_cst, Mapping):
        names = _resolve_mapping_keys(monotonic_cst, schema)
        return dict(zip(names, monotonic_cst.values(), strict=True))
    if np.shape(monotonic_cst) == (len(schema.column_names),) == (schema.column_count,):
        return dict(zip(schema.column_names, np.asarray(monotonic_cst).tolist(), strict=True))
    raise CuveeError(f"monotonic_cst must be a dict, or have a value for each of the {schema.column_count} columns.")


def _resolve_mapping_keys(monotonic_cst: Mapping[Any, Any], schema: Schema) -> list[str]:
    """Return the column name for each key of `monotonic_cst`. An integer is an index if the columns are unnamed."""
    keys = [
        f"x{key}" if not schema.has_names and isinstance(key, int | np.integer) else str(key) for key in monotonic_cst
    ]
    index_by_key = find_column_indices(keys, schema.column_names)
    unknown_keys = [key for key in keys if key not in index_by_key]
    if schema.sparse_column_count and unknown_keys:
        raise CuveeError(
            f"Column {min(unknown_keys)!r} of the sparse matrix has too few nonzero values to be constrained."
        )
    check_columns_exist(unknown_keys, schema.column_names, "monotonic_cst")
    return [schema.column_names[index_by_key[key]] for key in keys]


def _check_constraint(column_name: str, sign: Any, schema: Schema) -> None:
    """Check that `sign` is -1, 0 or 1, and that a constrained column holds numbers or dates."""
    if sign not in (-1, 0, 1):
        raise CuveeError(f"monotonic_cst takes 1, -1 or 0, but has {sign!r} for {column_name!r}.")
    if not sign or column_name not in schema.column_types:
        return
    type_name = schema.column_types[column_name].name
    if type_name not in _ORDERED_TYPE_NAMES:
        raise CuveeError(
            f"A monotonic constraint needs numbers or dates, but column {column_name!r} is of the kind {type_name}."
        )
