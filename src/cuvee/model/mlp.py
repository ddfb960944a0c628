"""A plain network, whose parameters are exposed as scikit-learn's lists of weight matrices and biases."""

import functools
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from cuvee.data.column import NumericColumn
from cuvee.data.schema.number.number_type import NumberType
from cuvee.data.schema.schema import Schema, Table
from cuvee.engine.data import ArrayDataset, SparseRows
from cuvee.engine.network import ACTIVATIONS, Architecture, Network
from cuvee.engine.predictor import Predictor
from cuvee.errors import CuveeError
from cuvee.features.out_of_distribution import OutOfDistributionCounter
from cuvee.model.base import Model
from cuvee.model.links import apply_link
from cuvee.model.targets import RegressionTarget, TargetSpec
from cuvee.utils.arrays import Float32Array, Float64Array
from cuvee.utils.invariants import check_invariant, check_shape

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

_MAX_SQUARE_HEAD_SIZE = 100


def to_engine_data(X: Any, targets: Float32Array | None = None, weights: Float32Array | None = None) -> ArrayDataset:
    """Wrap a float32 array or SciPy CSR matrix as the engine's dataset."""
    if isinstance(X, np.ndarray):
        return ArrayDataset(np.ascontiguousarray(X), None, targets, weights)
    X.check_format()  # the kernels trust its indices
    sparse_rows = SparseRows(X.indptr.astype(np.int64), X.indices.astype(np.int32, copy=False), X.data)
    return ArrayDataset(np.empty((X.shape[0], 0), np.float32), sparse_rows, targets, weights)


def _build_network(layer_sizes: list[int], activation: str, leak: float) -> tuple[Network, list[str], list[str]]:
    """Return a network of `layer_sizes`, inputs first, and the names of its trainable weights and biases.

    The engine needs a hidden layer and a head. In a linear model, one of the two is a frozen identity matrix, which is
    put on the narrower side if there are many outputs.
    """
    input_count, *hidden_layer_sizes, output_count = layer_sizes
    if hidden_layer_sizes:
        architecture = Architecture(
            tuple(hidden_layer_sizes), output_count, input_count, activation=activation, leak=leak
        )
        weight_names = [f"weights_{index}" for index in range(len(hidden_layer_sizes))]
        bias_names = [f"bias_{index}" for index in range(len(hidden_layer_sizes))]
        return Network(architecture), [*weight_names, "head_weights"], [*bias_names, "head_bias"]
    if input_count and output_count > max(input_count, _MAX_SQUARE_HEAD_SIZE):
        network = Network(Architecture((input_count,), output_count, input_count, activation="identity"))
        np.fill_diagonal(network["weights_0"], 1)
        return network, ["head_weights"], ["head_bias"]
    network = Network(Architecture((output_count,), output_count, input_count, activation="identity"))
    np.fill_diagonal(network["head_weights"], 1)
    return network, ["weights_0"], ["bias_0"]


class MLPModel(Model):
    """A plain network. `weights[i]`, of shape (fan_in, fan_out), and `biases[i]` are views of the engine's buffer.

    Without `schema`, the columns are unnamed numbers. Without `target_spec`, the scores are the predictions.
    """

    def __init__(
        self,
        weights: Sequence[Any],
        biases: Sequence[Any],
        activation: str = "identity",
        leak: float = 0.0,
        target_spec: TargetSpec | None = None,
        schema: Schema | None = None,
    ) -> None:
        layer_sizes = [len(weights[0]), *map(np.size, biases)]
        shapes = [np.shape(matrix) for matrix in weights]
        expected_shapes = list(pairwise(layer_sizes))
        check_invariant(shapes == expected_shapes, f"the weights have shapes {shapes}; expected {expected_shapes}")
        check_invariant(min(layer_sizes[1:]) > 0, f"the layer sizes are {layer_sizes[1:]}; expected positive sizes")

        self.activation = activation
        self.leak = float(leak)
        self._schema = schema
        if target_spec is None:
            target_names = [f"y{index}" for index in range(layer_sizes[-1])]
            target_spec = RegressionTarget.create_unscaled(target_names, "identity")
        self._target_spec = target_spec
        self._network, self.weight_names, self.bias_names = _build_network(layer_sizes, activation, leak)
        self.weights = [
            self._network[name].T if name == "head_weights" else self._network[name] for name in self.weight_names
        ]
        self.biases = [self._network[name] for name in self.bias_names]
        for view, value in zip(self.weights + self.biases, [*weights, *biases], strict=True):
            view[...] = value
        self._predictors_by_dense_count: dict[int, Predictor] = {}

    @property
    def target_spec(self) -> TargetSpec:
        return self._target_spec

    @functools.cached_property
    def schema(self) -> Schema:
        return self._schema or Schema({f"x{index}": NumberType() for index in range(len(self.weights[0]))}, False)

    def get_network(self, data: ArrayDataset) -> Network:
        """Return a view of the network whose inputs are dense or sparse, to match `data`."""
        return self._get_predictor(data).network

    def _get_predictor(self, data: ArrayDataset) -> Predictor:
        dense_count = data.dense.shape[1]
        if dense_count not in self._predictors_by_dense_count:
            self._predictors_by_dense_count[dense_count] = Predictor(self._network.with_dense_count(dense_count))
        return self._predictors_by_dense_count[dense_count]

    def predict_encoded(self, data: ArrayDataset) -> Float64Array:
        """Return the result of `predict` for rows that are already in the engine's format."""
        scores = self._get_predictor(data)(data).scores
        if not np.isfinite(scores).all():
            raise CuveeError("X has values so large that the network's float32 sums overflow. Scale its columns.")
        outputs = apply_link(self.target_spec.link, scores)
        return np.ascontiguousarray(self.target_spec.outputs_to_predictions(outputs).T)

    def predict(
        self, table: Table, n_jobs: int | None = 1, out_of_distribution: OutOfDistributionCounter | None = None
    ) -> Float64Array:
        matrix = np.empty((len(table), len(table.columns)), np.float32)
        for index, (name, column) in enumerate(table.columns.items()):
            assert isinstance(column, NumericColumn)
            if not (np.abs(column.values) <= np.finfo(np.float32).max).all():
                raise CuveeError(f"Column {name!r} has a missing or infinite value, which a plain network cannot use.")
            matrix[:, index] = column.values
        return self.predict_encoded(to_engine_data(matrix))

    def to_onnx(self, columns: "dict[str, OnnxTensor]") -> "OnnxTensor":
        inputs = list(columns.values())
        z = inputs[0].graph.concatenate_columns(inputs).to_float32() @ self.weights[0] + self.biases[0]
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            z = z.apply_activation(self.activation, self.leak) @ weights + bias
        return self.target_spec.decode_scores_to_onnx(z.to_float64())

    def validate(self) -> None:
        column_count = len(self.schema.columns)
        check_shape("the first layer's weights", self.weights[0], (column_count, "unit_count"))
        for name, column_type in self.schema.columns.items():
            check_invariant(isinstance(column_type, NumberType), f"column {name!a} is not numeric; expected numbers")
        check_invariant(
            self.activation in ACTIVATIONS, f"the activation is {self.activation!a}; expected one of {[*ACTIVATIONS]}"
        )
        check_shape("the last layer's bias", self.biases[-1], (self.target_spec.output_count,))
