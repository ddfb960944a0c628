"""Access to an ensemble's extra outputs through any `Model`, which may be a plain network or a wrapper."""

import numpy as np

from cuvee.data.schema.schema import Table
from cuvee.features.out_of_distribution import OutOfDistributionCounter
from cuvee.model.base import Model
from cuvee.model.baselines import PointEstimator
from cuvee.model.ensemble import Ensemble
from cuvee.model.transformed_target import TransformedTargetModel
from cuvee.utils.arrays import Float64Array


def get_ensemble(model: Model) -> Ensemble | None:
    """Return the ensemble that `model` is or wraps, or None for a plain network."""
    if isinstance(model, TransformedTargetModel):
        return get_ensemble(model.wrapped_model)
    return model if isinstance(model, Ensemble) else None


def to_target_units(model: Model, values: Float64Array) -> Float64Array:
    """Convert `values` of `get_ensemble(model)`, of shape (rows, targets, ...), to the units of `model.predict`."""
    if isinstance(model, TransformedTargetModel):
        return model.inverse_transform(to_target_units(model.wrapped_model, values))
    return values


def predict_with_intervals(
    model: Model,
    table: Table,
    coverage: float,
    n_jobs: int | None = 1,
    out_of_distribution: OutOfDistributionCounter | None = None,
) -> tuple[Float64Array, Float64Array]:
    """Return predictions, and bounds of shape (rows, targets, 2), or (rows, 0, 2) if `model` has no intervals."""
    ensemble = get_ensemble(model)
    if ensemble is None:
        return model.predict(table, n_jobs, out_of_distribution), np.empty((len(table), 0, 2))
    predictions, bounds = ensemble.predict_with_intervals(table, coverage, n_jobs, out_of_distribution)
    if model is not ensemble and bounds.size:
        bounds = np.sort(to_target_units(model, bounds))  # a decreasing transform swaps the bounds
    return to_target_units(model, predictions), bounds


def predict_baselines(
    model: Model, table: Table, point_estimator: PointEstimator | None
) -> tuple[Float64Array, Float64Array] | None:
    """Return `Ensemble.predict_baselines` in the units of `model`, or None if `model` stores no baselines."""
    ensemble = get_ensemble(model)
    if ensemble is None:
        return None
    if point_estimator is None:
        return ensemble.predict_baselines(table, None)
    return ensemble.predict_baselines(table, lambda values: point_estimator(to_target_units(model, values)))
