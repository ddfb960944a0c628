"""Check that the parameters of an MLP estimator are compatible, and convert them to a training configuration."""

from numbers import Integral
from typing import Any

import numpy as np

from cuvee.engine.trainer import SolverConfig
from cuvee.engine.workspace import Loss
from cuvee.errors import CuveeError, warn
from cuvee.estimators.base import get_default_parameters
from cuvee.training.mlp.epoch_loop import MLPTrainingConfig
from cuvee.utils.threads import resolve_thread_count

_SGD_PARAMETERS = ("momentum", "nesterovs_momentum", "power_t")
_ADAM_PARAMETERS = ("beta_1", "beta_2", "epsilon")
_MINIBATCH_PARAMETERS = (
    "batch_size",
    "learning_rate",
    "learning_rate_init",
    "early_stopping",
    "n_iter_no_change",
    "shuffle",
)
_UNUSED_PARAMETERS_BY_SOLVER = {
    "sgd": (*_ADAM_PARAMETERS, "max_fun"),
    "adam": (*_SGD_PARAMETERS, "max_fun"),
    "lbfgs": (*_SGD_PARAMETERS, *_ADAM_PARAMETERS, *_MINIBATCH_PARAMETERS),
}


def check_partial_fit_available(estimator: Any) -> bool:
    """Return True, or raise `AttributeError` if the solver has no epochs. This is a predicate for `available_if`."""
    if estimator.solver == "lbfgs":
        raise AttributeError('partial_fit needs solver="sgd" or "adam".')
    return True


def check_parameter_compatibility(estimator: Any, is_partial_fit: bool, has_validation_data: bool) -> None:
    """Raise a `CuveeError` for parameters that conflict, and warn about those that have no effect.

    Combinations that scikit-learn accepts only cause warnings, so that code written for its estimators still runs.
    """
    if is_partial_fit and estimator.early_stopping:
        raise CuveeError("partial_fit does not support early_stopping=True: it runs one epoch per call.")
    if is_partial_fit and estimator.learning_rate == "cosine":
        raise CuveeError('partial_fit does not support learning_rate="cosine", whose schedule spans a whole fit.')
    if estimator.solver == "lbfgs" and (estimator.dropout or estimator.weight_decay or estimator.record_batches):
        raise CuveeError('dropout, weight_decay and record_batches need solver="sgd" or "adam".')
    if estimator.solver == "lbfgs" and estimator.precision != "float32":
        raise CuveeError('precision="bfloat16" needs solver="sgd" or "adam". Its rounding would stop a line search.')
    if _differs_from_default(estimator, "leak") and estimator.activation != "leaky_relu":
        raise CuveeError('leak has no effect without activation="leaky_relu".')
    if estimator.dropout and not get_hidden_layer_sizes(estimator):
        raise CuveeError("dropout acts on hidden layers, and hidden_layer_sizes has none.")
    _warn_about_unused_parameters(estimator, has_validation_data)


def _warn_about_unused_parameters(estimator: Any, has_validation_data: bool) -> None:
    """Warn about each parameter that differs from its default but has no effect."""
    solver = estimator.solver
    unused_names = [name for name in _UNUSED_PARAMETERS_BY_SOLVER[solver] if _differs_from_default(estimator, name)]
    if "momentum" in unused_names and not estimator.momentum:
        unused_names.remove("momentum")  # momentum=0 is accurate for a solver that has no momentum parameter
    if solver == "adam" and estimator.learning_rate in ("invscaling", "adaptive"):
        unused_names.append(f'learning_rate="{estimator.learning_rate}"')
    if unused_names:
        warn(f'solver="{solver}" does not use {", ".join(unused_names)}.', UserWarning)

    has_random_split = estimator.early_stopping and not has_validation_data
    if not has_random_split and _differs_from_default(estimator, "validation_fraction"):
        warn("validation_fraction is used only with early_stopping=True and no X_val.", UserWarning)
    if solver == "sgd" and estimator.learning_rate != "invscaling" and _differs_from_default(estimator, "power_t"):
        warn('power_t is used only with learning_rate="invscaling".', UserWarning)


def _differs_from_default(estimator: Any, parameter_name: str) -> bool:
    return bool(getattr(estimator, parameter_name) != get_default_parameters(estimator.__class__)[parameter_name])


def get_hidden_layer_sizes(estimator: Any) -> list[int]:
    """Return the `hidden_layer_sizes` parameter, an integer or an array-like, as a list of positive integers."""
    sizes = np.atleast_1d(estimator.hidden_layer_sizes).tolist()
    if not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
        raise CuveeError(f"hidden_layer_sizes must be > 0 and contain only integers, not {sizes}.")
    return list(sizes)


def uses_early_stopping(estimator: Any) -> bool:
    """Return whether early stopping is in effect. L-BFGS ignores the parameter."""
    return bool(estimator.early_stopping and estimator.solver != "lbfgs")


def build_training_config(estimator: Any, loss: Loss, is_partial_fit: bool) -> MLPTrainingConfig:
    """Convert the scikit-learn parameters of `estimator` to the configuration of one `fit` or `partial_fit`."""
    if estimator.solver == "sgd":
        solver_name = "nesterov" if estimator.nesterovs_momentum and estimator.momentum else "sgd"
        solver = SolverConfig(solver_name, estimator.momentum)
    else:
        solver = SolverConfig(estimator.solver, estimator.beta_1, estimator.beta_2, estimator.epsilon)
    # As in scikit-learn, "invscaling" and "adaptive" apply only to SGD.
    has_schedule = estimator.solver == "sgd" or estimator.learning_rate == "cosine"
    return MLPTrainingConfig(
        loss=loss,
        solver=solver,
        max_epoch_count=1 if is_partial_fit else estimator.max_iter,
        batch_size=0 if estimator.batch_size == "auto" else int(estimator.batch_size),
        learning_rate=estimator.learning_rate_init,
        learning_rate_schedule=estimator.learning_rate if has_schedule else "constant",
        power_t=estimator.power_t,
        l2_penalty=estimator.alpha,
        weight_decay=estimator.weight_decay,
        dropout=estimator.dropout,
        precision=estimator.precision,
        shuffle=estimator.shuffle,
        tolerance=estimator.tol,
        max_epochs_without_improvement=estimator.n_iter_no_change,
        early_stopping=uses_early_stopping(estimator),
        thread_count=resolve_thread_count(estimator.n_jobs),
        max_evaluation_count=estimator.max_fun,
        validation_fraction=estimator.validation_fraction,
        is_partial_fit=is_partial_fit,
        show_progress=bool(estimator.progress),
    )
