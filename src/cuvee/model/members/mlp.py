"""A trained network as a member of an ensemble."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self

from cuvee.engine.data import ArrayDataset
from cuvee.engine.network import Architecture, Network
from cuvee.engine.ops.embedding import EMBEDDING_STRIDE
from cuvee.engine.predictor import Predictor, SingleRowPredictor
from cuvee.features.encoder import TableEncoder
from cuvee.model.members.attribution import (
    build_embedding_tables,
    build_ordinal_matrix,
    compute_deeplift_attributions,
    split_first_layer_weights,
)
from cuvee.model.members.base import Member
from cuvee.utils.arrays import Float32Array
from cuvee.utils.invariants import check_finite, check_invariant

if TYPE_CHECKING:
    from cuvee.features.onnx_encoder import EncodedInputs
    from cuvee.utils.onnx_builder import OnnxTensor

_ACTIVATIONS = ("hard_swish", "relu")


class MLPMember(Member):
    """A network with scaled inputs, binned embeddings and category weights."""

    learner_name = "network"

    def __init__(self, network: Network) -> None:
        self.network = network
        self._predictor = Predictor(network)

    @classmethod
    def from_parameters(cls, architecture: Architecture, parameters: dict[str, Float32Array]) -> Self:
        """Build a member from a file's contents, which are checked before any memory is allocated for them."""
        shapes = {name: array.shape for name, array in parameters.items()}
        expected_shapes = {name: slot.shape for name, slot in architecture.slots.items()}
        if shapes != expected_shapes:
            raise ValueError(f"a network has parameters {shapes!a}; expected {expected_shapes}")
        layer_sizes = [*architecture.hidden_layer_sizes, architecture.output_count]
        if architecture.embedded_count:
            layer_sizes.append(architecture.bin_count)
        check_invariant(min(layer_sizes) > 0, f"a network has layer sizes {layer_sizes}; expected positive sizes")
        return cls(Network(architecture, parameters))

    def predict_scores(self, data: ArrayDataset) -> Float32Array:
        return self._predictor(data).scores

    @classmethod
    def build_row_scorer(cls, members: Sequence[Self], row: ArrayDataset) -> Callable[[], Float32Array]:
        return SingleRowPredictor([member.network for member in members], [row] * len(members))

    def compute_attributions(self, data: ArrayDataset, reference: ArrayDataset) -> Float32Array:
        return compute_deeplift_attributions(self.network, data, reference)

    def validate(self, encoder: TableEncoder, output_count: int) -> None:
        architecture = self.network.architecture
        expected_values = {
            "dense_count": encoder.dense_input_count,
            "sparse_count": encoder.category_offsets[-1],
            "embedded_count": len(encoder.bin_counts),
            "bin_count": encoder.bin_counts.max(initial=0),
            "output_count": output_count,
            "has_input_scale": True,
        }
        for name, expected in expected_values.items():
            actual = getattr(architecture, name)
            if actual != expected:
                raise ValueError(f"a network's {name} is {actual}; expected {expected}")
        check_invariant(
            1 <= architecture.embedding_width <= EMBEDDING_STRIDE,
            f"a network's embedding_width is {architecture.embedding_width}; expected 1 to {EMBEDDING_STRIDE}",
        )
        check_invariant(
            architecture.activation in _ACTIVATIONS,
            f"a network's activation is {architecture.activation!a}; expected one of {_ACTIVATIONS}",
        )
        check_finite("a network's parameters", self.network.buffer)

    def to_onnx(self, inputs: "EncodedInputs") -> "OnnxTensor":
        """Add the network to the graph, with the input scale and the embedding knots folded into constants."""
        network = self.network
        architecture = network.architecture
        embedding_weights, dense_weights, category_weights = split_first_layer_weights(network)
        z = inputs.zeros + network["bias_0"]
        if inputs.bin_indices is not None and inputs.bin_fractions is not None:
            knots, rises = map(inputs.bin_indices.gather_from, build_embedding_tables(network))
            z += (knots + inputs.bin_fractions * rises).apply("Flatten") @ embedding_weights
        if inputs.dense_features is not None:
            z += inputs.dense_features @ dense_weights
        if inputs.category_indices is not None:
            z += inputs.category_indices.gather_from(category_weights).apply("ReduceSum", [1], keepdims=0)
        a = z.apply_activation(architecture.activation, architecture.leak)
        for layer_index in range(1, len(architecture.hidden_layer_sizes)):
            z = a @ network[f"weights_{layer_index}"] + network[f"bias_{layer_index}"]
            a = z.apply_activation(architecture.activation, architecture.leak)
        scores = a @ network["head_weights"].T + network["head_bias"]
        return scores @ build_ordinal_matrix(architecture) if architecture.ordinal_freedom else scores
