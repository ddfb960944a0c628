"""A reference implementation of the network in float64 NumPy. Finite differences check it, and it checks the kernels.

`parameters` is a dictionary of arrays by name, as from `Network.to_dict`.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax, xlogy

_EMBEDDING_STRIDE = 4


class BackpropagationResult(NamedTuple):
    loss: float
    """The weighted sum over the rows."""
    gradients: dict[str, np.ndarray]
    scores: np.ndarray
    """(row_count, output_count)"""


def compute_activation(name, z, leak):
    """Return the activation's value and derivative."""
    if name == "logistic":
        return expit(z), expit(z) * expit(-z)
    if name == "tanh":
        return np.tanh(z), 1 - np.tanh(z) ** 2
    if name == "hard_swish":
        return z * np.clip(z + 3, 0, 6) / 6, np.select([z <= -3, z >= 3], [0, 1], z / 3 + 0.5)
    negative_slope = {"identity": 1, "relu": 0, "leaky_relu": leak}[name]
    derivative = np.where(z > 0, 1, negative_slope)
    return derivative * z, derivative


def compute_losses(loss, z, y):
    """Return the loss terms and their derivatives with respect to the scores `z`, both (row_count, output_count)."""
    error = z - y
    match loss.name:
        case "squared_error":
            return error**2 / 2, error
        case "absolute_error":
            return abs(error), np.sign(error)
        case "huber":
            threshold = loss.parameter
            value = np.where(abs(error) < threshold, error**2 / 2, threshold * (abs(error) - threshold / 2))
            return value, np.clip(error, -threshold, threshold)
        case "quantile":
            quantile = loss.parameter
            return np.maximum(-quantile * error, (1 - quantile) * error), np.where(error > 0, 1 - quantile, -quantile)
        case "poisson":
            return xlogy(y, y) - y * z - y + np.exp(z), np.exp(z) - y
        case "tweedie":
            a = 1 - loss.parameter
            b = 2 - loss.parameter
            return y**b / (a * b) - y * np.exp(a * z) / a + np.exp(b * z) / b, np.exp(a * z) * (np.exp(z) - y)
        case "gamma":
            return z - np.log(y) + y / np.exp(z) - 1, 1 - y / np.exp(z)
        case "sigmoid":
            target = y * (1 - loss.parameter) + loss.parameter / 2
            return np.logaddexp(0, z) - target * z, expit(z) - target
        case "softmax":
            class_count = z.shape[1]
            one_hot = y == np.arange(class_count)
            target = (1 - loss.parameter) * one_hot + loss.parameter / class_count
            log_probabilities = log_softmax(z, axis=1)
            return -target * log_probabilities, np.exp(log_probabilities) - target
    raise ValueError(f"Unknown loss {loss.name!r}.")


def build_dropout_mask(seed, layer_index, row_count, width, rate):
    """Return the kernels' dropout mask (row_count, width), which hashes a counter with MurmurHash3's finalizer."""
    bits = (seed + layer_index * 0x9E3779B9 + np.arange(row_count * width)).astype(np.uint32)
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ (bits >> shift)) * np.uint32(multiplier)
    uniform = (bits >> 8) / 2**24
    return (uniform >= rate).reshape(row_count, width) / (1 - rate)


def compute_bin_fractions(architecture, parameters, data):
    """Return the centered fraction of each bin that is below each value: (row_count, bin_count, embedded_count, 4)."""
    bin_starts = np.arange(architecture.bin_count)[:, None]
    fractions = np.clip(data.bin_positions[:, None, :].astype(float) - bin_starts, 0, 1)
    return fractions[..., None] - parameters["centres"].reshape(architecture.bin_count, -1, _EMBEDDING_STRIDE)


def build_ordinal_matrix(architecture):
    """Return the matrix that maps the head's outputs to logits, which is the identity unless classes are ordinal."""
    output_count = architecture.output_count
    if not architecture.ordinal_freedom:
        return np.eye(output_count)
    matrix = np.triu(np.full((output_count, output_count), architecture.ordinal_freedom))
    matrix[0] = np.arange(output_count)
    return matrix


def compute_inputs(architecture, parameters, data):
    """Return the first layer's inputs (row_count, input_count), before the input scale."""
    embeddings = np.zeros((len(data), 0))
    if architecture.embedded_count:
        rises = parameters["rises"].reshape(architecture.bin_count, -1, _EMBEDDING_STRIDE)
        bias = parameters["embedding_bias"].reshape(-1, _EMBEDDING_STRIDE)
        padded_embeddings = (compute_bin_fractions(architecture, parameters, data) * rises).sum(axis=1) + bias
        embeddings = padded_embeddings[..., : architecture.embedding_width].reshape(len(data), -1)
    sparse_inputs = np.zeros((len(data), architecture.sparse_count))
    if data.sparse is not None:
        entry_rows = np.repeat(np.arange(len(data)), np.diff(data.sparse.row_offsets))
        entry_values = 1 if data.sparse.values is None else data.sparse.values
        np.add.at(sparse_inputs, (entry_rows, data.sparse.column_indices), entry_values)
    return np.hstack([embeddings, data.dense, sparse_inputs])


def compute_embedding_gradients(architecture, parameters, data, row_indices, input_gradient):
    """Return the embedding's gradients by name, from `input_gradient` (len(row_indices), input_count)."""
    shape = (len(row_indices), architecture.embedded_count)
    deltas = np.zeros((*shape, _EMBEDDING_STRIDE))
    embedding_gradient = input_gradient[:, : architecture.embedding_output_count]
    deltas[..., : architecture.embedding_width] = embedding_gradient.reshape(*shape, -1)
    fractions = compute_bin_fractions(architecture, parameters, data)[row_indices]
    return {
        "embedding_bias": deltas.sum(axis=0).ravel(),
        "rises": (fractions * deltas[:, None]).sum(axis=0).reshape(architecture.bin_count, -1),
    }


def backpropagate(architecture, parameters, loss, data, row_indices, dropout=0.0, seed=0):
    """Run the forward and backward passes on the rows of `data` at `row_indices`."""
    inputs = compute_inputs(architecture, parameters, data)[row_indices]
    input_scale = parameters.get("input_scale", 1)
    ordinal_matrix = build_ordinal_matrix(architecture)

    layer_inputs = [inputs * input_scale]
    derivatives = []
    for layer_index, width in enumerate(architecture.hidden_layer_sizes):
        z = layer_inputs[-1] @ parameters[f"weights_{layer_index}"] + parameters[f"bias_{layer_index}"]
        value, derivative = compute_activation(architecture.activation, z, architecture.leak)
        mask = build_dropout_mask(seed, layer_index, len(row_indices), width, dropout)
        layer_inputs.append(value * mask)
        derivatives.append(derivative * mask)
    scores = (layer_inputs[-1] @ parameters["head_weights"].T + parameters["head_bias"]) @ ordinal_matrix

    weights = data.get_weights_or_ones()[row_indices]
    losses, score_gradient = compute_losses(loss, scores, data.targets[row_indices].astype(float))

    deltas = score_gradient * weights[:, None] @ ordinal_matrix.T
    gradients = {"head_weights": deltas.T @ layer_inputs[-1], "head_bias": deltas.sum(axis=0)}
    input_gradient = deltas @ parameters["head_weights"]
    for layer_index in reversed(range(len(architecture.hidden_layer_sizes))):
        deltas = input_gradient * derivatives[layer_index]
        gradients[f"weights_{layer_index}"] = layer_inputs[layer_index].T @ deltas
        gradients[f"bias_{layer_index}"] = deltas.sum(axis=0)
        input_gradient = deltas @ parameters[f"weights_{layer_index}"].T
    if architecture.has_input_scale:
        gradients["input_scale"] = (input_gradient * inputs).sum(axis=0)
    if architecture.embedded_count:
        unscaled_gradient = input_gradient * input_scale
        gradients |= compute_embedding_gradients(architecture, parameters, data, row_indices, unscaled_gradient)
    return BackpropagationResult(losses.sum(axis=1) @ weights, gradients, scores)


def train_network(network, loss, data, batches, *, solver, groups, learning_rate, weight_decay, averaging_rate):
    """Take one step on each of `batches`, without modifying `network`. Return the parameters and their average."""
    parameters = {name: value.astype(float) for name, value in network.to_dict().items()}
    first_moments = dict.fromkeys(parameters, 0.0)
    second_moments = dict.fromkeys(parameters, 0.0)
    averages = dict(parameters)
    for t, row_indices in enumerate(batches, start=1):
        gradients = backpropagate(network.architecture, parameters, loss, data, row_indices).gradients
        for name, group in groups.items():
            gradient = (gradients[name] + group.l2 * parameters[name]) / data.weights[row_indices].sum()
            step_size = learning_rate * group.learning_rate_factor
            if solver.name == "adam":
                first_moments[name] = solver.beta_1 * first_moments[name] + (1 - solver.beta_1) * gradient
                second_moments[name] = solver.beta_2 * second_moments[name] + (1 - solver.beta_2) * gradient**2
                step_size *= np.sqrt(1 - solver.beta_2**t) / (1 - solver.beta_1**t)
                update = -step_size * first_moments[name] / (np.sqrt(second_moments[name]) + solver.epsilon)
            else:
                velocity = solver.beta_1 * first_moments[name] - step_size * gradient
                first_moments[name] = velocity
                update = solver.beta_1 * velocity - step_size * gradient if solver.name == "nesterov" else velocity
            parameters[name] = parameters[name] * (1 - weight_decay * group.weight_decay_factor) + update
            averages[name] = averages[name] + (averaging_rate or 0) * (parameters[name] - averages[name])
    return parameters, averages
