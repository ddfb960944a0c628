"""No estimator parameter is silently ignored."""

from functools import partial

import numpy as np
from sklearn.base import is_classifier

from cuvee.engine.simd.host import FASTEST_PRECISION
from cuvee.utils.clock import use_clock
from tests.support.clock import TickingClock
from tests.support.estimator_cases import (
    ENSEMBLES,
    ESTIMATORS,
    make_estimator,
    make_features,
    parametrize_estimators,
    predict_outputs,
)
from tests.support.models import capture_messages

# For each parameter, a non-default value and the prerequisites without which it does not apply.
PARAMETER_CASES = {
    "effort": ("default", {}),
    "time_limit": (1e-4, {}),
    "random_state": (1, {}),
    "loss": ("absolute_error", {}),
    "huber_delta": (0.1, {"loss": "huber"}),
    "quantile": (0.9, {"loss": "quantile"}),
    "class_weight": ({0: 9}, {}),
    "ordinal": (True, {}),
    "categorical": ([0], {}),
    "text": ([0], {}),
    "tweedie_power": (1.1, {"loss": "tweedie"}),
    "monotonic_cst": ({0: -1}, {}),
    "learners": (["trees"], {}),
    "members": (1, {}),
    "width": (7, {}),
    "depth": (1, {}),
    "epochs": (1, {}),
    "batch_size": (17, {}),
    "dropout": (0.3, {}),
    "precision": ("bfloat16", {}),
    "recipes": ([{"bins": 3}], {}),
    "hidden_layer_sizes": (5, {}),
    "activation": ("tanh", {}),
    "solver": ("sgd", {}),
    "alpha": (1.0, {}),
    "learning_rate_init": (0.1, {}),
    "power_t": (0.1, {"solver": "sgd", "learning_rate": "invscaling"}),
    "max_iter": (2, {}),
    "shuffle": (False, {}),
    "tol": (9.0, {}),
    "momentum": (0.5, {"solver": "sgd"}),
    "nesterovs_momentum": (False, {"solver": "sgd"}),
    "early_stopping": (True, {}),
    "validation_fraction": (0.5, {"early_stopping": True}),
    "beta_1": (0.5, {}),
    "beta_2": (0.5, {}),
    "epsilon": (0.1, {}),
    "n_iter_no_change": (1, {"tol": 9.0}),
    "max_fun": (2, {"solver": "lbfgs", "learning_rate_init": 0.001}),
    "leak": (0.3, {"activation": "leaky_relu"}),
    "weight_decay": (1.0, {}),
    "init": ("he", {}),
    "callback": (lambda model: True, {}),
    "classes": ([0, 1, 2, 3], {}),
    "label_smoothing": (0.2, {}),
}
# These do not change the outputs of one fit on numeric features, and are tested separately.
EXEMPT_PARAMETERS = {
    "threshold",
    "costs",
    "positive",
    "numeric",
    "n_jobs",
    "progress",
    "verbose",
    "warm_start",
    "record_batches",
}


def get_parameter_cases(estimator_class):
    """Return the case of every parameter of `estimator_class`. A new parameter without a case raises KeyError."""
    cases = dict(PARAMETER_CASES)
    if estimator_class in ENSEMBLES:
        cases["learning_rate"] = (0.01, {})
        if FASTEST_PRECISION == "bfloat16":
            cases["precision"] = ("float32", {})
    else:
        cases["learning_rate"] = ("cosine", {})
    model = estimator_class()
    names = model.get_params().keys() - EXEMPT_PARAMETERS
    if is_classifier(model):
        names.discard("monotonic_cst")  # not supported for three classes
    return {name: cases[name] for name in sorted(names)}


@parametrize_estimators(ESTIMATORS)
def test_every_parameter_changes_the_outputs_or_is_reported_as_inapplicable(estimator_class):
    X, X_test = make_features()
    y = np.digitize(X[:300, 0], [-0.5, 0.5])

    def compute_outputs(**parameters):
        with use_clock(TickingClock(tick_seconds=1)):  # so that time_limit always expires
            model = make_estimator(estimator_class, **parameters).fit(X[:300], y)
        return predict_outputs(model, X_test)

    default_outputs = compute_outputs()
    for name, (value, prerequisites) in get_parameter_cases(estimator_class).items():
        reference_outputs = compute_outputs(**prerequisites) if prerequisites else default_outputs
        outputs = compute_outputs(**prerequisites, **{name: value})
        assert not np.array_equal(outputs, reference_outputs), name

        # n_iter_no_change always applies; its prerequisite only makes the effect visible.
        if prerequisites and name != "n_iter_no_change":
            _, messages = capture_messages(partial(compute_outputs, **{name: value}))
            assert name in messages
