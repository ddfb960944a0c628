"""Every private scikit-learn name that Cuvee uses. A test checks that each still behaves as Cuvee assumes."""

from typing import Any

from sklearn.neural_network import MLPClassifier
from sklearn.utils import _param_validation
from sklearn.utils._param_validation import Interval, InvalidParameterError, StrOptions

from cuvee.errors import CuveeError

__all__ = ["MLP_CONSTRAINTS", "Interval", "StrOptions", "check_constraints"]

MLP_CONSTRAINTS: dict[str, Any] = MLPClassifier._parameter_constraints


class _InvalidOptionError(CuveeError, InvalidParameterError):  # type: ignore[misc]
    """An error that the command catches as a `CuveeError`, and scikit-learn as an `InvalidParameterError`."""


def check_constraints(constraints: dict[str, Any], parameters: dict[str, Any], estimator_name: str) -> None:
    """Raise a `CuveeError` that names `estimator_name` if any of `parameters` violates its entry in `constraints`."""
    try:
        _param_validation.validate_parameter_constraints(constraints, parameters, estimator_name)
    except InvalidParameterError as error:
        raise _InvalidOptionError(*error.args) from None
