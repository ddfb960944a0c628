"""The names of the columns in which predictions are written."""

from typing import Any

from cuvee.utils.arrays import Float64Array


def build_target_columns(prefix: str, target_names: list[str], values: Any) -> dict[str, Any]:
    """Name the columns of `values`, of shape (rows, targets): `prefix` alone if there is one target."""
    names = [prefix] if len(target_names) == 1 else [f"{prefix}_{name}" for name in target_names]
    return dict(zip(names, values.T, strict=True))


def build_probability_columns(labels: list[Any], probabilities: Float64Array) -> dict[str, Any]:
    """Name the columns of `probabilities`, of shape (rows, labels)."""
    return {f"probability_{label}": column for label, column in zip(labels, probabilities.T, strict=True)}


def build_interval_columns(target_names: list[str], bounds: Float64Array) -> dict[str, Any]:
    """Name each target's lower and upper `bounds`, of shape (rows, targets, 2), or (rows, 0, 2) if there are none."""
    if not bounds.shape[1]:
        return {}
    lower_columns = build_target_columns("lower", target_names, bounds[..., 0])
    upper_columns = build_target_columns("upper", target_names, bounds[..., 1])
    columns = {}
    for lower_name, upper_name in zip(lower_columns, upper_columns, strict=True):
        columns[lower_name] = lower_columns[lower_name]
        columns[upper_name] = upper_columns[upper_name]
    return columns
