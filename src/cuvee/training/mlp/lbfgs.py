"""SciPy's L-BFGS, applied to the engine's full-batch gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from cuvee.engine.data import ArrayDataset
from cuvee.engine.simd.chunks import CORRECT_SUM, LOSS_SUM, STATISTICS, WEIGHT_SUM
from cuvee.engine.trainer import SolverConfig, Trainer
from cuvee.engine.workspace import Loss
from cuvee.errors import CuveeError
from cuvee.model.mlp import MLPModel
from cuvee.training.mlp.blas import limit_blas_threads
from cuvee.utils.arrays import Float64Array


def minimize_loss(
    model: MLPModel,
    data: ArrayDataset,
    loss: Loss,
    *,
    l2_penalty: float,
    thread_count: int,
    options: dict[str, Any],
    on_iteration: Callable[[float, float], bool],
) -> Any:
    """Fit `model` in place, and return SciPy's `OptimizeResult`.

    `options` are those of SciPy's "L-BFGS-B". `on_iteration(loss, accuracy)` returns True to stop.
    """
    network = model.get_network(data)
    # SciPy's parameter vector has all the weights, which are penalized, followed by all the biases.
    parameter_names = model.weight_names + model.bias_names
    parameter_views = [network[name] for name in parameter_names]
    end_offsets = np.cumsum([view.size for view in parameter_views])
    weight_count = end_offsets[len(model.weight_names) - 1]
    order = np.arange(len(data), dtype=np.int64)
    trainer = Trainer(network, loss, SolverConfig("none"), {}, batch_size=len(data), thread_count=thread_count)
    statistics = np.zeros(len(STATISTICS))  # of the latest evaluation

    def set_parameters(parameters: Float64Array) -> None:
        for view, values in zip(parameter_views, np.split(parameters, end_offsets[:-1]), strict=True):
            view[...] = values.reshape(view.shape)

    def compute_objective_and_gradient(parameters: Float64Array) -> tuple[float, Float64Array]:
        set_parameters(parameters)
        statistics[:] = trainer.run_steps(data, order, 0.0)[:, 0]
        network_gradient = trainer.get_gradient()
        gradient = np.concatenate([network_gradient[name].ravel() for name in parameter_names], dtype=np.float64)
        weights = parameters[:weight_count]
        gradient[:weight_count] += l2_penalty * weights
        objective = statistics[LOSS_SUM] + 0.5 * l2_penalty * np.square(weights).sum()
        return objective / statistics[WEIGHT_SUM], gradient / statistics[WEIGHT_SUM]

    def report_iteration(intermediate_result: Any) -> None:  # SciPy selects what to pass by this parameter's name
        if on_iteration(intermediate_result.fun, statistics[CORRECT_SUM] / statistics[WEIGHT_SUM]):
            raise StopIteration

    initial_parameters = np.concatenate([view.ravel() for view in parameter_views], dtype=np.float64)
    # SciPy's few small products would wake BLAS's threads, which then spin on the cores that training needs.
    with limit_blas_threads():
        result = minimize(
            compute_objective_and_gradient,
            initial_parameters,
            method="L-BFGS-B",
            jac=True,
            options=options,
            callback=report_iteration,
        )
    if not np.isfinite(result.fun):
        raise CuveeError(
            "The loss overflowed float32 at the initial weights. Scale the columns of X, and y if it is large."
        )
    set_parameters(result.x)
    return result
