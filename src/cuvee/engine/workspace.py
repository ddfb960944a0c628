"""One thread's scratch buffers, and the records that describe them to the kernels."""

from dataclasses import dataclass
from typing import NamedTuple

from cuvee.engine.network import Network
from cuvee.engine.ops import dense, matmul
from cuvee.engine.ops.embedding import EMBEDDING_STRIDE
from cuvee.engine.ops.losses import LOSS_NAMES
from cuvee.engine.simd.host import LANE_COUNT, pad_length
from cuvee.engine.simd.views import FLOATS_PER_CACHE_LINE, aligned_zeros, allocate_records, set_record_fields
from cuvee.engine.step import PLAN_RECORD
from cuvee.utils.arrays import Float32Array

# A layer's (`epilogue`, `smooth_activation`). The identity and ReLU are leaky ReLUs with leaks of 1 and 0.
_LEAKY_RELU_CODES = (matmul.LEAKY_RELU_EPILOGUE, dense.NO_SMOOTH_ACTIVATION)
_ACTIVATION_CODES = {
    "hard_swish": (matmul.HARD_SWISH_EPILOGUE, dense.NO_SMOOTH_ACTIVATION),
    "logistic": (matmul.NO_EPILOGUE, dense.LOGISTIC),
    "tanh": (matmul.NO_EPILOGUE, dense.TANH),
}

_CONFLICTING_STRIDE = 128  # rows that are a multiple of this many floats apart map to the same few cache sets


@dataclass(frozen=True)
class Loss:
    """A loss function. `name` is one of `LOSS_NAMES`.

    `parameter` is the Huber threshold, the quantile, the Tweedie power or the label smoothing.
    """

    name: str = "squared_error"
    parameter: float = 0.0


class _ActivationBuffers(NamedTuple):
    """The arrays of a `dense.ACTIVATION_RECORD`."""

    values: Float32Array
    values_transposed: Float32Array
    derivatives: Float32Array
    deltas: Float32Array


class Workspace:
    """The buffers for chunks of up to `max_row_count` rows.

    `gradient` has the layout of `network.buffer`. Without it, the workspace supports only prediction.

    Attributes
    ----------
    plans, layers : the record arrays that the kernels in `step.py` take.
    plan : plans[0] as a ctypes record, for setting fields.
    activations : every hidden layer's output for the latest chunk, of shape (max_row_count, width).
    """

    def __init__(
        self,
        network: Network,
        loss: Loss,
        max_row_count: int,
        gradient: Float32Array | None = None,
        dropout: float = 0.0,
        precision: str = "float32",
    ) -> None:
        architecture = network.architecture
        layer_count = len(architecture.hidden_layer_sizes)
        self.network = network
        self.activations: list[Float32Array] = []
        self.plans, (self.plan,) = allocate_records(PLAN_RECORD)
        self.layers, self._layer_records = allocate_records(dense.LAYER_RECORD, layer_count)
        self._gradient = gradient
        self._padded_row_count = pad_length(max_row_count)
        self._buffers: list[Float32Array] = []  # keeps alive the memory that the records point to

        # The last embedded column writes EMBEDDING_STRIDE floats, whatever the embedding's width.
        inputs = self._allocate_matrix(self._padded_row_count, architecture.nonsparse_input_count + EMBEDDING_STRIDE)
        zero_row = self._allocate_row(max(*architecture.hidden_layer_sizes, architecture.embedding_output_count))
        set_record_fields(
            self.plan,
            layer_count=layer_count,
            max_row_count=max_row_count,
            dense_inputs=inputs[:, architecture.embedding_output_count :],
            zero_matrix=zero_row,
        )
        if architecture.has_input_scale:
            self._first_layer_weights = self._add_input_scale()
        else:
            self._first_layer_weights = self._get_parameter("weights_0")
        if architecture.embedded_count:
            buffers = self._add_embedding(inputs)
        else:
            buffers = _ActivationBuffers(inputs, inputs.T, derivatives=zero_row, deltas=zero_row)
        for layer_index in range(layer_count):
            buffers = self._add_layer(layer_index, buffers, dropout)
        if architecture.sparse_count:
            self._add_sparse_inputs()
        if precision == "bfloat16":
            self._add_packing_buffers()
        self._add_head(buffers)
        self._add_loss(loss)

    def enable_whitening(self, layer_index: int, directions: Float32Array, scaled_directions: Float32Array) -> None:
        """Give a layer after the first weights that are separate from its parameters. See ops/whitening.py."""
        layer = self._layer_records[layer_index]
        name = f"weights_{layer_index}"
        set_record_fields(
            layer,
            weights=self._allocate_matrix(pad_length(layer.fan_in), layer.width),
            weight_gradient=self._allocate_matrix(pad_length(layer.fan_in), layer.width),
        )
        set_record_fields(
            layer.whitening,
            rank=len(directions),
            directions=directions,
            scaled_directions=scaled_directions,
            projections=self._allocate_matrix(len(directions), layer.width),
            parameters=self._get_parameter(name),
            parameter_gradient=self._get_gradient(name),
        )

    def _allocate_matrix(self, row_count: int, column_count: int) -> Float32Array:
        """Allocate a zeroed matrix with at least `column_count` columns, padded to full vectors."""
        stride = pad_length(column_count)
        if stride % _CONFLICTING_STRIDE == 0:
            stride += max(LANE_COUNT, FLOATS_PER_CACHE_LINE)
        matrix = aligned_zeros(row_count, stride)
        self._buffers.append(matrix)
        return matrix

    def _allocate_row(self, column_count: int) -> Float32Array:
        return self._allocate_matrix(1, column_count).reshape(-1)

    def _allocate_backward_matrix(self, row_count: int, column_count: int) -> Float32Array:
        """Allocate a matrix that only the backward pass reads. For prediction, one broadcast row is enough."""
        if self._gradient is None:
            return self._allocate_row(column_count)
        return self._allocate_matrix(row_count, column_count)

    def _get_parameter(self, name: str) -> Float32Array:
        return self.network.architecture.slots[name].get_padded_view(self.network.buffer)

    def _get_gradient(self, name: str) -> Float32Array:
        """Return the padded view of a parameter's gradient, or a placeholder if the workspace only predicts."""
        if self._gradient is None:
            return self._allocate_row(1)
        return self.network.architecture.slots[name].get_padded_view(self._gradient)

    def _add_embedding(self, outputs: Float32Array) -> _ActivationBuffers:
        """Fill the record of an embedding that writes to `outputs`. Return the first layer's input buffers."""
        architecture = self.network.architecture
        table_shape = (architecture.bin_count, EMBEDDING_STRIDE * architecture.embedded_count)
        output_count = architecture.embedding_output_count
        output_mask = self._allocate_row(EMBEDDING_STRIDE)
        output_mask[: architecture.embedding_width] = 1
        derivatives = self._allocate_row(output_count)
        derivatives[:output_count] = 1  # an embedding has no activation
        deltas = self._allocate_backward_matrix(self._padded_row_count, output_count + EMBEDDING_STRIDE)
        set_record_fields(
            self.plan.embedding,
            column_count=architecture.embedded_count,
            bin_count=architecture.bin_count,
            width=architecture.embedding_width,
            output_mask=output_mask,
            rises=self._get_parameter("rises"),
            centers=self._get_parameter("centres"),
            bias=self._get_parameter("embedding_bias"),
            knots=self._allocate_matrix(*table_shape),
            outputs=outputs,
            deltas=deltas,
            knot_gradient=self._allocate_backward_matrix(*table_shape),
            rise_gradient=self._get_gradient("rises"),
            bias_gradient=self._get_gradient("embedding_bias"),
        )
        return _ActivationBuffers(outputs, outputs.T, derivatives, deltas)

    def _add_input_scale(self) -> Float32Array:
        """Fill the input scale's record. Return the buffer of the first layer's scaled weights."""
        input_count, width = self.network.architecture.slots["weights_0"].shape
        scaled_weights = self._allocate_matrix(pad_length(input_count), width)
        set_record_fields(
            self.plan.input_scale,
            input_count=input_count,
            width=width,
            scale=self._get_parameter("input_scale"),
            weights=self._get_parameter("weights_0"),
            scaled_weights=scaled_weights,
            scale_gradient=self._get_gradient("input_scale"),
            weight_gradient=self._get_gradient("weights_0"),
        )
        return scaled_weights

    def _add_layer(self, layer_index: int, input_buffers: _ActivationBuffers, dropout: float) -> _ActivationBuffers:
        """Fill a hidden layer's record. Return its output buffers."""
        architecture = self.network.architecture
        width = architecture.hidden_layer_sizes[layer_index]
        if layer_index == 0:
            fan_in = architecture.nonsparse_input_count
            trainable_input_count = architecture.embedding_output_count
            weights = self._first_layer_weights
        else:
            fan_in = architecture.hidden_layer_sizes[layer_index - 1]
            trainable_input_count = fan_in
            weights = self._get_parameter(f"weights_{layer_index}")
        epilogue, smooth_activation = _ACTIVATION_CODES.get(architecture.activation, _LEAKY_RELU_CODES)
        leak = {"identity": 1.0, "leaky_relu": architecture.leak}.get(architecture.activation, 0.0)

        outputs = self._allocate_matrix(self._padded_row_count, width)
        self.activations.append(outputs[: self.plan.max_row_count, :width])
        unit_mask = self._allocate_row(width)
        unit_mask[:width] = 1
        output_buffers = _ActivationBuffers(
            values=outputs,
            values_transposed=outputs.T,
            derivatives=self._allocate_backward_matrix(self._padded_row_count, width),
            deltas=self._allocate_backward_matrix(self._padded_row_count, width),
        )

        layer = self._layer_records[layer_index]
        set_record_fields(layer.input, **input_buffers._asdict())
        set_record_fields(layer.output, **output_buffers._asdict())
        set_record_fields(
            layer,
            max_row_count=self.plan.max_row_count,
            fan_in=fan_in,
            width=width,
            epilogue=epilogue,
            smooth_activation=smooth_activation,
            leak=leak,
            dropout_rate=dropout,
            unit_mask=unit_mask,
            trainable_input_count=trainable_input_count,
            weights=weights,
            weights_transposed=self._allocate_backward_matrix(pad_length(width), trainable_input_count),
            addend=self._get_parameter(f"bias_{layer_index}"),
            weight_gradient=self._get_gradient(f"weights_{layer_index}"),
            bias_gradient=self._get_gradient(f"bias_{layer_index}"),
        )
        return output_buffers

    def _add_sparse_inputs(self) -> None:
        """Fill the sparse record. `sparse_forward` writes to the first layer's output, and the product adds to it."""
        architecture = self.network.architecture
        first_sparse_input = architecture.nonsparse_input_count
        first_layer = self._layer_records[0]
        first_layer.addend = first_layer.output.values
        set_record_fields(
            self.plan.sparse,
            column_count=architecture.sparse_count,
            weights=self._first_layer_weights[first_sparse_input:],
            bias=self._get_parameter("bias_0"),
            weight_gradient=self._get_gradient("weights_0")[first_sparse_input:],
        )

    def _add_packing_buffers(self) -> None:
        """Allocate the buffers for bfloat16 operands. All layers use the same ones, one product at a time."""
        row_count = self._padded_row_count
        left_width = max(max(layer.fan_in, layer.width) for layer in self._layer_records)
        right_width = max(max(layer.trainable_input_count, layer.width) for layer in self._layer_records)
        left = self._allocate_matrix(row_count, pad_length(left_width) // 2)
        left_column_major = self._allocate_matrix(row_count // 2, left_width).T
        right = self._allocate_matrix(max(pad_length(left_width), row_count) // 2, right_width)
        for layer in self._layer_records:
            set_record_fields(layer.packing, is_bfloat16=1, left=left, left_column_major=left_column_major, right=right)

    def _add_head(self, input_buffers: _ActivationBuffers) -> None:
        architecture = self.network.architecture
        fan_in = architecture.hidden_layer_sizes[-1]
        deltas = self._allocate_matrix(architecture.output_count, self._padded_row_count)
        set_record_fields(self.plan.head.input, **input_buffers._asdict())
        set_record_fields(
            self.plan.head,
            fan_in=fan_in,
            output_count=architecture.output_count,
            ordinal_freedom=architecture.ordinal_freedom,
            inputs_transposed=self._allocate_matrix(pad_length(fan_in), self._padded_row_count),
            weights=self._get_parameter("head_weights"),
            bias=self._get_parameter("head_bias"),
            scores=self._allocate_matrix(architecture.output_count, self._padded_row_count),
            deltas=deltas,
            deltas_transposed=deltas.T,
            weight_gradient=self._get_gradient("head_weights"),
            bias_gradient=self._get_gradient("head_bias"),
        )

    def _add_loss(self, loss: Loss) -> None:
        set_record_fields(
            self.plan.loss,
            loss_index=LOSS_NAMES.index(loss.name),
            parameter=loss.parameter,
            targets=self._allocate_matrix(self.network.architecture.output_count, self._padded_row_count),
            weights=self._allocate_row(self._padded_row_count),
        )
