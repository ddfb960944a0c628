"""The regressors' `loss` parameter: its constraints, its conversion to the engine's `Loss`, and its target domain."""

from numbers import Real
from typing import Any

import numpy as np

from cuvee.engine.workspace import Loss
from cuvee.errors import CuveeError
from cuvee.estimators.parameters import POSITIVE_REAL
from cuvee.estimators.sklearn_private import Interval, StrOptions
from cuvee.utils.option_names import format_option

_MLP_LOSS_NAMES = {"squared_error", "absolute_error", "huber", "quantile", "poisson"}
MLP_LOSS_CONSTRAINTS = {
    "loss": [StrOptions(_MLP_LOSS_NAMES)],
    "huber_delta": [POSITIVE_REAL],
    "quantile": [Interval(Real, 0, 1, closed="neither")],
}
ENSEMBLE_LOSS_CONSTRAINTS = MLP_LOSS_CONSTRAINTS | {
    "loss": [StrOptions({*_MLP_LOSS_NAMES, "tweedie", "gamma", "squared_log_error"})],
    "tweedie_power": [Interval(Real, 1, 2, closed="both")],
}

# These must match the defaults of the regressors' constructors.
_DEFAULT_HUBER_DELTA = 1.0
_DEFAULT_QUANTILE = 0.5
_DEFAULT_TWEEDIE_POWER = 1.5

_POISSON_POWER = 1
_GAMMA_POWER = 2


def build_regression_loss(
    loss_name: str, huber_delta: float, quantile: float, tweedie_power: float = _DEFAULT_TWEEDIE_POWER
) -> Loss:
    """Return the engine's loss for `loss_name`. Raise a `CuveeError` if the parameter of a different loss is set."""
    parameter_by_loss_name = {
        "huber": ("huber_delta", huber_delta, _DEFAULT_HUBER_DELTA),
        "quantile": ("quantile", quantile, _DEFAULT_QUANTILE),
        "tweedie": ("tweedie_power", tweedie_power, _DEFAULT_TWEEDIE_POWER),
    }
    loss_parameter = 0.0
    for required_loss_name, (parameter_name, value, default) in parameter_by_loss_name.items():
        if loss_name == required_loss_name:
            loss_parameter = value
        elif value != default:
            raise CuveeError(
                f"{format_option(parameter_name, value)} has no effect with {format_option('loss', loss_name)}."
                f" Set {format_option('loss', required_loss_name)} too."
            )
    if loss_name == "tweedie" and tweedie_power == _POISSON_POWER:
        return Loss("poisson")
    if loss_name == "tweedie" and tweedie_power == _GAMMA_POWER:
        return Loss("gamma")
    return Loss(loss_name, loss_parameter)


def check_target_domain(y: Any, loss_name: str, tweedie_power: float = _DEFAULT_TWEEDIE_POWER) -> None:
    """Raise a `CuveeError` if `y` is outside the domain of `loss_name`, the `loss` parameter as the caller set it."""
    minimum = np.min(y)
    option = format_option("loss", loss_name)
    if loss_name == "tweedie" and tweedie_power in (_POISSON_POWER, _GAMMA_POWER):
        option = format_option("tweedie_power", tweedie_power)

    is_gamma = loss_name == "gamma" or (loss_name == "tweedie" and tweedie_power == _GAMMA_POWER)
    if is_gamma and minimum <= 0:
        if loss_name == "gamma":
            alternative = format_option("loss", "tweedie")
        else:
            alternative = format_option("tweedie_power", _DEFAULT_TWEEDIE_POWER)
        raise CuveeError(f"{option} needs a positive target, but y holds {minimum:g}. For zeros, try {alternative}.")
    if loss_name in ("poisson", "tweedie", "squared_log_error") and minimum < 0:
        raise CuveeError(f"{option} needs a target that is never negative, but y holds {minimum:g}.")
