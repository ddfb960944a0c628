"""Parameter constraints, the arguments of `fit`, and the array conversions that all estimators use."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_random_state

from cuvee.errors import CuveeError
from cuvee.estimators.sklearn_private import Interval, StrOptions
from cuvee.utils.arrays import Float32Array, Float64Array

FRACTION = Interval(Real, 0, 1, closed="left")
POSITIVE_INTEGER = Interval(Integral, 1, None, closed="left")
POSITIVE_REAL = Interval(Real, 0, None, closed="neither")
NON_NEGATIVE_REAL = Interval(Real, 0, None, closed="left")
CLASS_WEIGHT_CONSTRAINT = [StrOptions({"balanced"}), dict, list, None]

_SEED_LIMIT = 2**31 - 1  # exclusive


@dataclass(frozen=True)
class FitArguments:
    """The data arguments of `fit`, as the caller passed them. Construction rejects incompatible combinations."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    time: Any = None
    X_val: Any = None
    y_val: Any = None

    def __post_init__(self) -> None:
        if (self.X_val is None) != (self.y_val is None):
            raise CuveeError("Pass both X_val and y_val, or neither.")
        if self.X_val is not None and (self.groups is not None or self.time is not None):
            raise CuveeError("groups and time select the validation rows, so they cannot be combined with X_val.")


def store_parameters(estimator: Any, arguments: dict[str, Any]) -> None:
    """Store `arguments`, a constructor's `locals()`, on `estimator` without conversion, as scikit-learn requires."""
    vars(estimator).update({name: value for name, value in arguments.items() if name != "self"})


def draw_seed(random_state: Any) -> int:
    """Draw a seed from `random_state`, which is None, an integer or a `RandomState`."""
    return int(check_random_state(random_state).randint(_SEED_LIMIT))


def get_target_names(y: Any, target_count: int) -> list[str]:
    """Return the column names or the series name of `y`, or else "y" for one target and "y0", "y1", ... for several."""
    wrapped = nw.from_native(y, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame):
        return [str(name) for name in wrapped.columns]
    if target_count == 1:
        return [str(getattr(wrapped, "name", None) or "y")]
    return [f"y{index}" for index in range(target_count)]


def to_dense(values: Any) -> Any:
    """Convert a sparse matrix to an array, and return any other `values` unchanged."""
    return values.toarray() if hasattr(values, "toarray") else values


def to_float32(values: Any, argument_name: str) -> Float32Array:
    """Convert finite `values`, dense or sparse, to float32. Raise a `CuveeError` if any overflows."""
    try:
        with np.errstate(over="raise"):
            converted: Float32Array = values.astype(np.float32, copy=False)
    except FloatingPointError:
        raise CuveeError(f"{argument_name} has values beyond float32's range of 3.4e38. Scale it first.") from None
    return converted


def squeeze_target_axis(predictions: Float64Array) -> Float64Array:
    """Drop the second axis of `predictions`, of shape (rows, targets, ...), if there is only one target."""
    return predictions[:, 0] if predictions.shape[1] == 1 else predictions
