"""The Python interface to the forward pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuvee.engine import step
from cuvee.engine.data import ArrayDataset
from cuvee.engine.network import Network
from cuvee.engine.pool import ObjectPool
from cuvee.engine.simd.chunks import CORRECT_SUM, LOSS_SUM, STATISTICS, WEIGHT_SUM
from cuvee.engine.simd.views import set_record_fields
from cuvee.engine.workspace import Loss, Workspace
from cuvee.utils.arrays import Float32Array, IndexArray

MAX_MULTIPLY_ADDS_PER_CALL = 1 << 30
"""A kernel returns to Python after about this many forward multiply-adds, so that Ctrl-C can interrupt it."""

_CHUNK_ROW_COUNT = 96


class Prediction(NamedTuple):
    """Scores of shape (output_count, row_count), and the weighted mean loss and accuracy, or NaN without targets."""

    scores: Float32Array
    loss: float
    accuracy: float


class Predictor:
    """Predicts with the current parameters of a network. It is thread-safe."""

    def __init__(self, network: Network, loss: Loss = Loss()) -> None:
        self.network = network
        self.loss = loss
        self._workspaces: ObjectPool[Workspace] = ObjectPool()

    def __call__(self, data: ArrayDataset, row_indices: IndexArray | None = None) -> Prediction:
        """Predict the rows of `data` at `row_indices`, or all rows."""
        if row_indices is None:
            row_indices = np.arange(len(data), dtype=np.int64)
        workspace = self._workspaces.acquire(Workspace, self.network, self.loss, _CHUNK_ROW_COUNT)
        data.bind(workspace.plan, row_indices, self.network.architecture)
        scores = self._compute_scores(workspace, data, len(row_indices))
        loss, accuracy = (np.nan, np.nan) if data.targets is None else _evaluate_scores(workspace, scores)
        if np.isfinite(scores).all():  # otherwise, NaN in the workspace's padding would propagate to later losses
            self._workspaces.release(workspace)
        return Prediction(scores, loss, accuracy)

    def _compute_scores(self, workspace: Workspace, data: ArrayDataset, row_count: int) -> Float32Array:
        """Return the scores (output_count, row_count) of the rows that are bound to `workspace`."""
        architecture = self.network.architecture
        scores = np.empty((architecture.output_count, row_count), np.float32)
        chunk_cost = _CHUNK_ROW_COUNT * data.estimate_row_cost(architecture)
        rows_per_call = _CHUNK_ROW_COUNT * (MAX_MULTIPLY_ADDS_PER_CALL // chunk_cost + 1)
        for start in range(0, row_count, rows_per_call):
            step.predict_scores(workspace.plans, workspace.layers, scores, start, min(start + rows_per_call, row_count))
        return scores


def _evaluate_scores(workspace: Workspace, scores: Float32Array) -> tuple[float, float]:
    """Return the weighted mean loss and accuracy of `scores`, or NaN if the total weight is 0."""
    statistics = np.zeros((scores.shape[1] // _CHUNK_ROW_COUNT + 1, len(STATISTICS)))
    set_record_fields(workspace.plan, statistics=statistics)
    step.evaluate_loss(workspace.plans, scores)
    sums = statistics.sum(axis=0).tolist()
    if not sums[WEIGHT_SUM]:
        return np.nan, np.nan
    return sums[LOSS_SUM] / sums[WEIGHT_SUM], sums[CORRECT_SUM] / sums[WEIGHT_SUM]


class SingleRowPredictor:
    """Predicts one row with several trained networks, in one kernel call. It is not thread-safe.

    `rows` has a one-row dataset for each network. The caller overwrites their arrays in place before every call.
    """

    def __init__(self, networks: Sequence[Network], rows: Sequence[ArrayDataset]) -> None:
        workspaces = [Workspace(network, Loss(), max_row_count=1) for network in networks]
        row_indices = np.zeros(1, np.int64)
        for workspace, data in zip(workspaces, rows, strict=True):
            data.bind(workspace.plan, row_indices, workspace.network.architecture)
        self._referenced_objects = (workspaces, row_indices, rows)  # keeps alive the memory that the records point to
        self._plans = _concatenate_records([workspace.plans for workspace in workspaces])
        self._layers = _concatenate_records([workspace.layers for workspace in workspaces])
        total_output_count = sum(network.architecture.output_count for network in networks)
        self._scores = np.empty((total_output_count, 1), np.float32)
        self._scores_by_network = self._scores.reshape(len(networks), -1)
        self()  # runs `parameters_forward`, which later calls skip
        self._plans["is_frozen"] = 1

    def __call__(self) -> Float32Array:
        """Return the scores (network_count, output_count), which the next call overwrites."""
        step.predict_scores(self._plans, self._layers, self._scores, 0, 1)
        return self._scores_by_network


def _concatenate_records(arrays: list[NDArray[np.void]]) -> NDArray[np.void]:
    """Concatenate record arrays of one dtype into a writable array, by copying their bytes."""
    return np.frombuffer(bytearray().join(array.tobytes() for array in arrays), arrays[0].dtype)
