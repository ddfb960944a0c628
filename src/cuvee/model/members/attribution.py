"""Attributions of a network's scores to its inputs, by DeepLIFT's rescale rule (Shrikumar et al., 2017).

This is backpropagation with each activation's derivative replaced by its secant slope between a row and a reference
row. The attributions then sum to the difference between the two rows' scores.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cuvee.engine.data import ArrayDataset
from cuvee.engine.network import Architecture, Network
from cuvee.engine.ops.embedding import EMBEDDING_STRIDE
from cuvee.utils.arrays import Float32Array

_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "identity": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "hard_swish": lambda z: z * (z * np.float32(1 / 6) + np.float32(0.5)).clip(0, 1),
}


def split_first_layer_weights(network: Network) -> list[Float32Array]:
    """Return the first layer's weights for the embeddings, the dense inputs and the categories, after input scaling."""
    architecture = network.architecture
    input_scale = network["input_scale"][:, None] if architecture.has_input_scale else 1
    boundaries = np.cumsum([architecture.embedding_output_count, architecture.dense_count])
    return np.split(network["weights_0"] * input_scale, boundaries)


def build_embedding_tables(network: Network) -> list[Float32Array]:
    """Return the embedding at the start of each bin, and its rise across the bin, both (features * bins, width)."""
    architecture = network.architecture
    rises = network["rises"]
    knots = network["embedding_bias"] - (network["centres"] * rises).sum(axis=0) + rises.cumsum(axis=0) - rises
    tables = []
    for by_bin in (knots, rises):
        by_feature = by_bin.reshape(architecture.bin_count, -1, EMBEDDING_STRIDE).swapaxes(0, 1)
        table = by_feature.reshape(-1, EMBEDDING_STRIDE)[:, : architecture.embedding_width]
        tables.append(np.ascontiguousarray(table))
    return tables


def build_ordinal_matrix(architecture: Architecture) -> Float32Array:
    """Return the matrix, of shape (outputs, outputs), that maps an ordinal head's outputs to logits."""
    output_count = architecture.output_count
    matrix = np.triu(np.full((output_count, output_count), architecture.ordinal_freedom, np.float32))
    matrix[0] = np.arange(output_count)
    return matrix


def compute_deeplift_attributions(network: Network, data: ArrayDataset, reference: ArrayDataset) -> Float32Array:
    """Implement `Member.compute_attributions` for a network. Intermediate arrays have `reference` as their last row."""
    architecture = network.architecture
    embedding_weights, dense_weights, category_weights = split_first_layer_weights(network)

    dense = np.vstack([data.dense, reference.dense])
    row_count = len(dense)
    z = dense @ dense_weights + network["bias_0"]
    embeddings = dense[:, :0]
    if architecture.embedded_count and data.bin_positions is not None and reference.bin_positions is not None:
        embeddings = _compute_embeddings(network, np.vstack([data.bin_positions, reference.bin_positions]))
        z += embeddings @ embedding_weights
    category_indices = np.empty((0, row_count), np.int32)  # shape (categorical columns, rows)
    if data.sparse is not None and reference.sparse is not None:
        flat_indices = np.concatenate([data.sparse.column_indices, reference.sparse.column_indices])
        category_indices = flat_indices.reshape(row_count, -1).T
        z += sum(category_weights[indices] for indices in category_indices)

    slopes = _compute_secant_slopes(network, z)
    head_weights = network["head_weights"]
    if architecture.ordinal_freedom:
        head_weights = build_ordinal_matrix(architecture).T @ head_weights

    dense_count = architecture.dense_count
    embedded_count = architecture.embedded_count
    attributions = np.empty((len(head_weights), dense_count + len(category_indices), row_count), np.float32)
    for output_attributions, output_weights in zip(attributions, head_weights, strict=True):
        multipliers = _backpropagate_multipliers(network, slopes, output_weights)
        output_attributions[:dense_count] = (dense_weights @ multipliers.T) * (dense - dense[-1]).T
        if embedded_count:
            by_dimension = (embedding_weights @ multipliers.T) * (embeddings - embeddings[-1]).T
            output_attributions[:embedded_count] += by_dimension.reshape(embedded_count, -1, row_count).sum(axis=1)
        for input_index, indices in enumerate(category_indices, dense_count):
            differences = category_weights[indices] - category_weights[indices[-1]]
            output_attributions[input_index] = np.einsum("ru,ru->r", multipliers, differences)
    return attributions[..., :-1]


def _compute_embeddings(network: Network, bin_positions: Float32Array) -> Float32Array:
    """Return the piecewise-linear embeddings, of shape (rows, features * width), of shape (rows, features)."""
    architecture = network.architecture
    fractions, bins = np.modf(bin_positions)
    table_indices = bins.astype(np.int64) + np.arange(architecture.embedded_count) * architecture.bin_count
    knots, rises = (table.take(table_indices, axis=0) for table in build_embedding_tables(network))
    return np.asarray(knots + fractions[..., None] * rises, np.float32).reshape(len(bin_positions), -1)


def _compute_secant_slopes(network: Network, first_z: Float32Array) -> list[Float32Array]:
    """Run the hidden layers from the first pre-activation, and return each layer's slopes relative to the last row."""
    layer_count = len(network.architecture.hidden_layer_sizes)
    activation = _ACTIVATIONS[network.architecture.activation]
    slopes = []
    z = first_z
    for next_layer_index in range(1, layer_count + 1):
        a = activation(z)
        z_change = z - z[-1]
        slopes.append((a - a[-1]) * z_change / (z_change * z_change + np.float32(1e-12)))
        if next_layer_index < layer_count:
            z = a @ network[f"weights_{next_layer_index}"] + network[f"bias_{next_layer_index}"]
    return slopes


def _backpropagate_multipliers(
    network: Network, slopes: list[Float32Array], output_weights: Float32Array
) -> Float32Array:
    """Return one output's change per unit change of the first pre-activation, of shape (rows, units)."""
    multipliers = output_weights
    for layer_index in range(len(slopes) - 1, 0, -1):
        multipliers = (multipliers * slopes[layer_index]) @ network[f"weights_{layer_index}"].T
    return multipliers * slopes[0]
