"""Validate an ensemble estimator's `learners`, `recipes` and network overrides, and build its `EnsembleConfig`."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from cuvee.errors import CuveeError
from cuvee.estimators.parameters import FRACTION, NON_NEGATIVE_REAL, POSITIVE_INTEGER, POSITIVE_REAL
from cuvee.estimators.sklearn_private import Interval
from cuvee.features.encoder import MAX_BIN_COUNT
from cuvee.training.learners.registry import EnsembleConfig
from cuvee.utils.limits import MAX_LAYER_COUNT
from cuvee.utils.option_names import format_option

# The estimator parameters that override the networks' hyperparameters unless they are None.
_OVERRIDE_NAMES = ("members", "width", "depth", "epochs", "learning_rate", "batch_size", "dropout")
# The valid values in an entry of `recipes`. Any key that is not listed, except "learner", must be non-negative.
_CONSTRAINT_BY_RECIPE_KEY = {
    "width": POSITIVE_INTEGER,
    "depth": POSITIVE_INTEGER,
    "bins": Interval(Integral, 2, MAX_BIN_COUNT, closed="both"),
    "dropout": FRACTION,
    "epochs": POSITIVE_REAL,
    "learning_rate": POSITIVE_REAL,
    "share": POSITIVE_REAL,
}


def build_ensemble_config(estimator: Any) -> EnsembleConfig:
    """Return the training configuration of `estimator`, a `CuveeRegressor` or `CuveeClassifier`."""
    overrides = _collect_overrides(estimator)
    recipes = _parse_recipes(estimator.recipes)
    depth = max(hyperparameters.get("depth", 0) for hyperparameters in (overrides, *recipes))
    if depth > MAX_LAYER_COUNT:
        raise CuveeError(f"A member may have up to {MAX_LAYER_COUNT} layers, but depth is {depth}.")
    learner_names = _parse_learner_names(estimator.learners)
    if learner_names and "network" not in learner_names and overrides:
        raise CuveeError(f"{min(overrides)} is a setting of the networks, which are not among the learners.")
    return EnsembleConfig(estimator.effort, overrides, recipes, learner_names)


def _collect_overrides(estimator: Any) -> dict[str, Any]:
    """Return the network hyperparameters that `estimator` fixes. A `width` with one value per layer fixes `depth`."""
    overrides = {name: getattr(estimator, name) for name in _OVERRIDE_NAMES if getattr(estimator, name) is not None}
    if estimator.precision != "auto":
        overrides["precision"] = estimator.precision
    if np.ndim(estimator.width):
        widths = tuple(np.asarray(estimator.width).tolist())
        if not widths or not all(isinstance(width, int) and width > 0 for width in widths):
            raise CuveeError(f"width must be a positive integer, or a list of one for each layer, not {widths}.")
        if estimator.depth is not None and estimator.depth != len(widths):
            raise CuveeError(f"width lists {len(widths)} layers, but depth is {estimator.depth}.")
        overrides["width"] = widths
        overrides.setdefault("depth", len(widths))
    return overrides


def _parse_recipes(recipes: Any) -> tuple[Mapping[str, Any], ...]:
    """Validate the `recipes` parameter, and normalize any "share" values so that they sum to 1."""
    entries = tuple(recipes or ())
    for entry in entries:
        _check_hyperparameters(entry)
    weights = [entry["share"] for entry in entries if "share" in entry]
    if not weights:
        return entries
    if len(weights) != len(entries):
        raise CuveeError(f'{len(weights)} of the {len(entries)} recipes have a "share"; expected all or none.')
    total_weight = sum(weights)
    return tuple({**entry, "share": entry["share"] / total_weight} for entry in entries)


def _check_hyperparameters(hyperparameters: Any) -> None:
    """Check the type and the value ranges of `hyperparameters`, which is one entry of `recipes`."""
    if not isinstance(hyperparameters, Mapping):
        raise CuveeError(f"Each of the recipes must be a dict of settings, not {hyperparameters!r}.")
    for name, value in hyperparameters.items():
        constraint = _CONSTRAINT_BY_RECIPE_KEY.get(name, NON_NEGATIVE_REAL)
        if name != "learner" and not constraint.is_satisfied_by(value):
            raise CuveeError(f"In recipes, {name} must be {constraint}, not {value!r}.")


def _parse_learner_names(learners: Any) -> tuple[str, ...] | None:
    """Convert the `learners` parameter, one name or several, to a non-empty tuple. None stays None."""
    if learners is None:
        return None
    learner_names = tuple(np.atleast_1d(learners).tolist())
    if not learner_names:
        raise CuveeError(f"{format_option('learners')} is empty. List at least one learner, or omit the option.")
    return learner_names
