"""A network's architecture, and its parameters as named views of one flat buffer."""

import functools
import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from cuvee.engine.ops.embedding import EMBEDDING_STRIDE
from cuvee.engine.simd.host import FLOAT32_BYTES, pad_length
from cuvee.engine.simd.views import aligned_zeros
from cuvee.utils.arrays import Float32Array
from cuvee.utils.limits import check_model_size

ACTIVATIONS = ("identity", "relu", "leaky_relu", "logistic", "tanh", "hard_swish")


@dataclass(frozen=True)
class Slot:
    """The location of one parameter array in the flat buffer. Its padding is zero, and stays zero in training."""

    start: int
    shape: tuple[int, ...]
    padded_shape: tuple[int, ...]

    @property
    def stop(self) -> int:
        """The buffer index after the last row that is not padding."""
        row_count = self.shape[0] if len(self.shape) == 2 else 1
        return self.start + row_count * self.padded_shape[-1]

    def get_padded_view(self, buffer: Float32Array) -> Float32Array:
        return np.ndarray(self.padded_shape, np.float32, buffer, offset=FLOAT32_BYTES * self.start)

    def get_view(self, buffer: Float32Array) -> Float32Array:
        return self.get_padded_view(buffer)[tuple(map(slice, self.shape))]


@dataclass(frozen=True)
class Architecture:
    """A network's sizes and options. The first layer's inputs are the embeddings, then dense, then sparse columns."""

    hidden_layer_sizes: tuple[int, ...]
    output_count: int
    dense_count: int = 0
    sparse_count: int = 0
    activation: str = "relu"
    leak: float = 0.0
    embedded_count: int = 0
    bin_count: int = 0
    embedding_width: int = 0
    has_input_scale: bool = False
    ordinal_freedom: float = 0.0

    @property
    def embedding_output_count(self) -> int:
        return self.embedded_count * self.embedding_width

    @property
    def nonsparse_input_count(self) -> int:
        """The number of inputs to the first layer's dense matrix product."""
        return self.embedding_output_count + self.dense_count

    @property
    def input_count(self) -> int:
        return self.nonsparse_input_count + self.sparse_count

    @property
    def is_standard_mlp(self) -> bool:
        """Whether the network consists only of fully connected layers on dense inputs."""
        return not (self.sparse_count or self.embedded_count or self.has_input_scale or self.ordinal_freedom)

    @functools.cached_property
    def slots(self) -> dict[str, Slot]:
        """The slot of every parameter array, by name, in buffer order."""
        slots = {}
        start = 0
        for name, shape in self._list_parameter_shapes().items():
            padded_shape = tuple(map(pad_length, shape))
            slots[name] = Slot(start, shape, padded_shape)
            start += math.prod(padded_shape)
        return slots

    def _list_parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the shapes of the hidden layers' parameters, then the head's, then the optional ones."""
        shapes: dict[str, tuple[int, ...]] = {}
        for layer_index, (fan_in, width) in enumerate(pairwise((self.input_count, *self.hidden_layer_sizes))):
            shapes[f"weights_{layer_index}"] = (fan_in, width)
            shapes[f"bias_{layer_index}"] = (width,)
        shapes["head_weights"] = (self.output_count, self.hidden_layer_sizes[-1])  # transposed: see ops/head.py
        shapes["head_bias"] = (self.output_count,)
        if self.embedded_count:
            table_width = EMBEDDING_STRIDE * self.embedded_count
            shapes["rises"] = (self.bin_count, table_width)
            shapes["centres"] = (self.bin_count, table_width)  # spelled as in model files
            shapes["embedding_bias"] = (table_width,)
        if self.has_input_scale:
            shapes["input_scale"] = (self.input_count,)
        return shapes

    @property
    def buffer_size(self) -> int:
        """The length of the flat buffer."""
        last_slot = next(reversed(self.slots.values()))
        return last_slot.stop

    @functools.cached_property
    def multiply_adds_per_row(self) -> int:
        """The number of multiply-adds in one row's forward pass, excluding sparse inputs."""
        widths = (self.nonsparse_input_count, *map(pad_length, self.hidden_layer_sizes), self.output_count)
        return sum(fan_in * width for fan_in, width in pairwise(widths))


class Network:
    """The parameters of an architecture. `network["weights_0"]` is a writable view.

    Parameters that are not in `values` are initialized to zero.
    """

    def __init__(self, architecture: Architecture, values: dict[str, Any] | None = None) -> None:
        self.architecture = architecture
        check_model_size(FLOAT32_BYTES * architecture.buffer_size)
        self.buffer = aligned_zeros(architecture.buffer_size)
        for name, value in (values or {}).items():
            self[name][...] = value

    def __getitem__(self, name: str) -> Float32Array:
        return self.architecture.slots[name].get_view(self.buffer)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without padding, which depends on the processor. `replace` drops the architecture's cached slots."""
        return Network, (replace(self.architecture), self.to_dict())

    def to_dict(self) -> dict[str, Float32Array]:
        """Return copies of the parameters by name, without padding."""
        return {name: self[name].copy() for name in self.architecture.slots}

    def copy(self) -> "Network":
        network = Network(self.architecture)
        network.buffer[:] = self.buffer
        return network

    def with_dense_count(self, dense_count: int) -> "Network":
        """Return a network over the same buffer, with `dense_count` dense inputs and the remaining inputs sparse.

        The network must have no embeddings.
        """
        sparse_count = self.architecture.input_count - dense_count
        network = Network(replace(self.architecture, dense_count=dense_count, sparse_count=sparse_count))
        network.buffer = self.buffer
        return network
