"""The architecture, initial weights and per-parameter learning rates of the ensemble's MLPs."""

import numpy as np

from cuvee.engine.network import Architecture, Network
from cuvee.engine.ops.embedding import EMBEDDING_STRIDE
from cuvee.engine.trainer import ParameterGroup
from cuvee.training.data import EncodedDataset
from cuvee.training.learners.mlp import preconditioner
from cuvee.training.learners.mlp.hyperparameters import MLPHyperparameters
from cuvee.training.learners.mlp.monotonic import compute_monotonic_bounds, reflect_into_bounds
from cuvee.utils.arrays import Float32Array, Float64Array

_SAMPLE_ROW_COUNT = 4096  # for the statistics of the inputs
_BIAS_LEARNING_RATE_FACTOR = 0.1
_BOUNDED_LEARNING_RATE_FACTOR = 2.0  # steps that are clipped to bounds make less progress
_MIN_INPUT_VARIANCE = 1e-2
_MAX_EMBEDDING_BIAS = 0.25
_ANCHOR_ROW_COUNT = 3
_HIDDEN_WEIGHT_GAIN = 1.3
_HIDDEN_BIAS_STD = 0.5


def build_architecture(dataset: EncodedDataset, hyperparameters: MLPHyperparameters) -> Architecture:
    """Return the architecture of a member with `hyperparameters`, for the inputs and outputs of `dataset`."""
    encoder = dataset.encoder
    return Architecture(
        hidden_layer_sizes=hyperparameters.hidden_layer_sizes,
        output_count=len(dataset.initial_bias),
        dense_count=encoder.dense_input_count,
        sparse_count=int(encoder.category_offsets[-1]),
        activation="relu" if dataset.monotonic_constraints.any() else "hard_swish",  # hard swish is not monotonic
        embedded_count=len(encoder.bin_counts),
        bin_count=int(encoder.bin_counts.max(initial=0)),
        embedding_width=hyperparameters.embedding_width,
        has_input_scale=True,
        ordinal_freedom=dataset.targets.ordinal_freedom,
    )


class NetworkInitializer:
    """Creates networks for `dataset`, scaled so that each unit starts with a standard deviation near 1."""

    def __init__(self, dataset: EncodedDataset, hyperparameters: MLPHyperparameters) -> None:
        data = dataset.data
        self.hyperparameters = hyperparameters
        self.architecture = build_architecture(dataset, hyperparameters)
        self.parameter_bounds: Float32Array | None = None
        self.whitened_layer_indices: list[int] = []
        # Whitening mixes a layer's parameters, so bounds on them would not hold for its weights.
        if dataset.monotonic_constraints.any():
            self.parameter_bounds = compute_monotonic_bounds(self.architecture, dataset.monotonic_constraints)
        elif hyperparameters.uses_whitening:
            self.whitened_layer_indices = preconditioner.select_whitened_layers(
                hyperparameters.hidden_layer_sizes, min(hyperparameters.batch_size, len(data))
            )

        self._initial_bias = dataset.initial_bias
        self._category_offsets = dataset.encoder.category_offsets
        is_subsampled = len(data) > _SAMPLE_ROW_COUNT
        sample = np.random.default_rng(0).integers(len(data), size=_SAMPLE_ROW_COUNT) if is_subsampled else slice(None)
        self._dense_sample = data.dense[sample]
        # Each categorical column has one active input, and so counts as a variance of 1.
        self._input_variance = float(self._dense_sample.var(axis=0).sum()) + len(dataset.encoder.category_encoders)
        assert data.bin_positions is not None
        mean_fractions = _compute_mean_bin_fractions(data.bin_positions[sample], self.architecture.bin_count)
        self._embedding_centers = mean_fractions.repeat(EMBEDDING_STRIDE, axis=1)

    def build_parameter_groups(self) -> dict[str, ParameterGroup]:
        """Return the learning-rate factor and the weight decay of each parameter, by name.

        A layer's rate is divided by the square root of its fan-in, so that one learning rate suits every width.
        """
        hyperparameters = self.hyperparameters
        layer_sizes = hyperparameters.hidden_layer_sizes
        groups = {
            "head_weights": ParameterGroup(layer_sizes[-1] ** -0.5, hyperparameters.decay),
            "head_bias": ParameterGroup(_BIAS_LEARNING_RATE_FACTOR),
            "rises": ParameterGroup(hyperparameters.embedding_rate, hyperparameters.embedding_decay),
            "embedding_bias": ParameterGroup(hyperparameters.embedding_rate),
            "input_scale": ParameterGroup(hyperparameters.scale_rate, hyperparameters.scale_decay),
        }
        fan_ins = (max(self.architecture.input_count, 1), *layer_sizes[:-1])
        for layer_index, fan_in in enumerate(fan_ins):
            learning_rate_factor = fan_in**-0.5
            if layer_index in self.whitened_layer_indices:
                learning_rate_factor *= preconditioner.LEARNING_RATE_FACTOR
            groups[f"weights_{layer_index}"] = ParameterGroup(learning_rate_factor, hyperparameters.decay)
            groups[f"bias_{layer_index}"] = ParameterGroup(_BIAS_LEARNING_RATE_FACTOR)
        if self.parameter_bounds is None:
            return groups
        return {
            name: group._replace(learning_rate_factor=_BOUNDED_LEARNING_RATE_FACTOR * group.learning_rate_factor)
            for name, group in groups.items()
        }

    def create_network(self, rng: np.random.Generator) -> Network:
        """Return a network with random initial weights, which are within `parameter_bounds`."""
        network = Network(self.architecture)
        self._initialize_input_weights(network, rng)
        if self.architecture.embedded_count:
            self._initialize_embeddings(network, rng)
        self._initialize_input_bias(network, rng)
        layer_sizes = self.hyperparameters.hidden_layer_sizes
        for layer_index, fan_in in enumerate(layer_sizes[:-1], start=1):
            _fill_normal(network[f"weights_{layer_index}"], _HIDDEN_WEIGHT_GAIN * fan_in**-0.5, rng)
            _fill_normal(network[f"bias_{layer_index}"], _HIDDEN_BIAS_STD, rng)

        # Under constraints the units start out correlated, so a random head would have a large initial error.
        has_random_head = self.architecture.input_count > 0 and self.parameter_bounds is None
        head_std = self.hyperparameters.head_scale * layer_sizes[-1] ** -0.5 if has_random_head else 0.0
        _fill_normal(network["head_weights"], head_std, rng)
        if self.parameter_bounds is not None:
            reflect_into_bounds(network, self.parameter_bounds)
        network["input_scale"][...] = 1
        network["head_bias"][...] = self._initial_bias
        return network

    def _initialize_input_weights(self, network: Network, rng: np.random.Generator) -> None:
        """Draw the first layer's weights, and apply their bounds now because its bias is computed from them."""
        weights = network["weights_0"]
        _fill_normal(weights, max(self._input_variance, _MIN_INPUT_VARIANCE) ** -0.5, rng)
        one_hot_weights = weights[self.architecture.input_count - self.architecture.sparse_count :]
        unseen_category_indices = self._category_offsets[1:] - 1
        one_hot_weights[unseen_category_indices] = 0
        if self.parameter_bounds is not None:
            reflect_into_bounds(network, self.parameter_bounds)

    def _initialize_embeddings(self, network: Network, rng: np.random.Generator) -> None:
        network["centres"][...] = self._embedding_centers
        bias = network["embedding_bias"].reshape(-1, EMBEDDING_STRIDE)[:, : self.architecture.embedding_width]
        bias[...] = rng.uniform(-_MAX_EMBEDDING_BIAS, _MAX_EMBEDDING_BIAS, bias.shape)

    def _initialize_input_bias(self, network: Network, rng: np.random.Generator) -> None:
        """Center each first-layer unit on the mean of a few random rows, so that none starts dead or purely linear."""
        architecture = self.architecture
        unit_count = architecture.hidden_layer_sizes[0]
        anchor_indices = rng.integers(len(self._dense_sample), size=(_ANCHOR_ROW_COUNT, unit_count))
        anchors = self._dense_sample[anchor_indices].mean(axis=0)
        dense_weights = network["weights_0"][architecture.embedding_output_count :][: architecture.dense_count]
        network["bias_0"][...] = -(anchors.T * dense_weights).sum(axis=0)


def _fill_normal(array: Float32Array, std: float, rng: np.random.Generator) -> None:
    array[...] = rng.standard_normal(array.shape, np.float32) * np.float32(std)


def _compute_mean_bin_fractions(bin_positions: Float32Array, bin_count: int) -> Float64Array:
    """Return shape (bin_count, features): the mean, over the rows, of the fraction of each bin that is below the value.

    `bin_positions` has shape (rows, features). Each one is a bin index plus the fraction of that bin below the value.
    """
    row_count, feature_count = bin_positions.shape
    shape = (bin_count, feature_count)
    size = bin_count * feature_count
    bin_indices = bin_positions.astype(np.int64)
    flat_indices = (bin_indices * feature_count + np.arange(feature_count)).ravel()
    rows_in_bin = np.bincount(flat_indices, minlength=size).reshape(shape)
    fraction_sums = np.bincount(flat_indices, (bin_positions - bin_indices).ravel(), minlength=size).reshape(shape)
    rows_above_bin = row_count - rows_in_bin.cumsum(axis=0)
    return np.asarray((rows_above_bin + fraction_sums) / row_count)
