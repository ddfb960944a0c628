"""A builder of ONNX graphs, whose tensors support Python's arithmetic operators."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from cuvee.utils.limits import check_model_size
from cuvee.version import __version__

BOOL = TensorProto.BOOL
DOUBLE = TensorProto.DOUBLE
FLOAT = TensorProto.FLOAT
INT64 = TensorProto.INT64
STRING = TensorProto.STRING

_ML_DOMAIN = "ai.onnx.ml"
_RUNTIME_DOMAIN = "com.microsoft"
_DEFAULT_OPSET_VERSION = 17
_REGEX_OPSET_VERSION = 20  # the first with RegexFullMatch
_ML_OPSET_VERSION = 2
_RUNTIME_OPSET_VERSION = 1
_ACTIVATION_OPERATORS = {
    "identity": "Identity",
    "relu": "Relu",
    "logistic": "Sigmoid",
    "tanh": "Tanh",
    "hard_swish": "HardSwish",
}
_IDENTITY_ELEMENTS = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}
_MAX_PATTERN_LENGTH = 20_000  # characters; RE2 refuses an expression that compiles to over 8 MB


@dataclass(frozen=True)
class OnnxTensor:
    """A tensor in a graph. An operand that is a Python number becomes a float64 or int64 constant."""

    graph: "GraphBuilder"
    name: str

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> "OnnxTensor":
        """Add a node whose inputs are this tensor and then `operands`, and return its output."""
        return self.graph.add_node(operator, self, *operands, **attributes)

    def _apply_arithmetic(self, operator: str, operand: Any) -> "OnnxTensor":
        """Apply Add, Sub, Mul or Div in a form that ONNX Runtime does not wrongly optimize away."""
        if not _rounds_to_identity(operator, operand):
            return self.apply(operator, operand)
        constant = np.asarray(operand)
        if operator in ("Add", "Sub"):
            return self.apply("Sum", constant if operator == "Add" else -constant)
        return self.apply(operator, 2 * constant).apply(operator, 0.5)

    def __add__(self, operand: Any) -> "OnnxTensor":
        return self._apply_arithmetic("Add", operand)

    def __sub__(self, operand: Any) -> "OnnxTensor":
        return self._apply_arithmetic("Sub", operand)

    def __mul__(self, operand: Any) -> "OnnxTensor":
        return self._apply_arithmetic("Mul", operand)

    def __truediv__(self, operand: Any) -> "OnnxTensor":
        return self._apply_arithmetic("Div", operand)

    def __matmul__(self, operand: Any) -> "OnnxTensor":
        return self.apply("MatMul", operand)

    def cast(self, element_type: int) -> "OnnxTensor":
        return self.apply("Cast", to=element_type)

    def to_int64(self) -> "OnnxTensor":
        return self.cast(INT64)

    def to_float64(self) -> "OnnxTensor":
        return self.cast(DOUBLE)

    def to_float32(self) -> "OnnxTensor":
        return self.cast(FLOAT)

    def to_bool(self) -> "OnnxTensor":
        return self.cast(BOOL)

    def apply_activation(self, activation: str, leak: float) -> "OnnxTensor":
        """Apply the function named `activation`. `leak` is the negative slope of "leaky_relu"."""
        if activation == "leaky_relu":
            return self.apply("LeakyRelu", alpha=leak)
        return self.apply(_ACTIVATION_OPERATORS[activation])

    def clip(self, minimum: Any, maximum: Any) -> "OnnxTensor":
        return self.apply("Max", minimum).apply("Min", maximum)

    def select_columns(self, column_indices: Any) -> "OnnxTensor":
        """Return `self[:, column_indices]`."""
        return self.apply("Gather", np.asarray(column_indices, np.int64), axis=1)

    def gather_from(self, table: Any) -> "OnnxTensor":
        """Return `table[self]`."""
        return self.graph.add_node("Gather", table, self)

    def encode_labels(self, index_by_label: Mapping[str, int] | Mapping[int, int], default: int) -> "OnnxTensor":
        """Return `index_by_label.get(label, default)` for every string or integer label in this tensor."""
        labels = list(index_by_label)
        keys_attribute = "keys_strings" if isinstance(labels[0], str) else "keys_int64s"
        return self.apply(
            "LabelEncoder",
            domain=_ML_DOMAIN,
            values_int64s=list(index_by_label.values()),
            default_int64=default,
            **{keys_attribute: labels},
        )

    def match_pattern(self, pattern: str) -> "OnnxTensor":
        """Return whether each string matches the RE2 `pattern` in full."""
        return self.apply("RegexFullMatch", pattern=pattern)

    def find_pattern(self, patterns: Sequence[str], wrap_pattern: Callable[[str], str]) -> "OnnxTensor":
        """Return, for each string, the index of the one of the disjoint `patterns` that it matches, or -1.

        One match against a union of patterns, passed through `wrap_pattern`, gives one bit of the index. The patterns
        are split into chunks, to bound the length of a union.
        """
        chunk_numbers = np.cumsum([len(pattern) for pattern in patterns]) // _MAX_PATTERN_LENGTH
        result: Any = -1
        for chunk_number in np.unique(chunk_numbers):
            indices = np.flatnonzero(chunk_numbers == chunk_number).tolist()
            position: Any = 0  # in the chunk, from 1; 0 means no match
            for bit in range(len(indices).bit_length()):
                union = "|".join(patterns[index] for number, index in enumerate(indices, 1) if number >> bit & 1)
                position = self.match_pattern(wrap_pattern(union)).to_int64() * (1 << bit) + position
            is_matched = position.apply("Greater", 0)
            pattern_index = position.apply("Min", len(indices)) + (indices[0] - 1)
            result = is_matched.apply("Where", pattern_index, result)
        assert isinstance(result, OnnxTensor)
        return result

    def split_characters(self) -> "OnnxTensor":
        """Split strings of shape (rows, 1) into characters of shape (rows, 1, max_length + 2).

        Control characters mark the start and the end of a string, and pad it. Only ONNX Runtime has this operator.
        """
        result = self.apply(
            "Tokenizer", domain=_RUNTIME_DOMAIN, separators=[""], mark=1, mincharnum=1, pad_value="\x03"
        )
        self.graph.value_infos.append(helper.make_tensor_value_info(result.name, STRING, ["rows", 1, None]))
        return result

    def count_ngrams(self, ngrams: Sequence[Sequence[int]]) -> "OnnxTensor":
        """Return float32 of shape (rows, len(ngrams)): how often each n-gram occurs in each row of integers."""
        lengths = [len(ngram) for ngram in ngrams]
        # The operator takes one flat pool of n-grams, sorted by length, and the offset at which each length starts.
        order = sorted(range(len(ngrams)), key=lengths.__getitem__)
        pool_sizes = np.bincount(lengths, weights=lengths).astype(np.int64)
        # ONNX Runtime's operator refuses an empty batch, so a row is added and then removed.
        counts = self.apply("Pad", [0, 0, 1, 1]).apply(
            "TfIdfVectorizer",
            mode="TF",
            min_gram_length=1,
            max_gram_length=max(lengths),
            max_skip_count=0,
            ngram_counts=pool_sizes.cumsum()[:-1].tolist(),
            ngram_indexes=order,
            pool_int64s=[token for index in order for token in ngrams[index]],
        )
        return counts.apply("Slice", [0], [-1], [0])


def _rounds_to_identity(operator: str, operand: Any) -> bool:
    """Return whether `operand` is a float64 scalar that becomes the identity element of `operator` only in float32.

    ONNX Runtime deletes such an operation, although it changes a float64 result.
    """
    if isinstance(operand, OnnxTensor):
        return False
    constant = np.asarray(operand)
    if constant.size != 1 or constant.dtype != np.float64 or abs(constant.item()) >= 2:
        return False  # the bound also prevents an overflow in the cast
    identity = _IDENTITY_ELEMENTS[operator]
    return bool(constant.item() != identity and constant.astype(np.float32).item() == identity)


class GraphBuilder:
    """An ONNX graph under construction. No generated tensor name collides with one of `input_names`."""

    def __init__(self, input_names: Iterable[str]) -> None:
        self._reserved_names = set(input_names)
        self._name_counter = itertools.count()
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._constant_byte_count = 0
        self.value_infos: list[Any] = []
        """The types and shapes of the outputs of non-standard operators. ONNX's checker can crash without them."""

    def add_input(self, name: str, element_type: int, *shape: int) -> OnnxTensor:
        """Declare an input of shape (rows, *shape). An empty `name` means "omitted" in ONNX, so it becomes "_"."""
        input_name = name or self._reserve_name("_")
        self._inputs.append(helper.make_tensor_value_info(input_name, element_type, ["rows", *shape]))
        return OnnxTensor(self, input_name)

    def add_output(self, name: str, value: OnnxTensor, element_type: int, *shape: int) -> None:
        """Declare `value` as an output of shape (rows, *shape)."""
        output_name = self._reserve_name(name)
        self._nodes.append(helper.make_node("Identity", [value.name], [output_name]))
        self._outputs.append(helper.make_tensor_value_info(output_name, element_type, ["rows", *shape]))

    def add_node(self, operator: str, *operands: Any, **attributes: Any) -> OnnxTensor:
        """Add a node and return its output. An operand that is not an OnnxTensor becomes a constant."""
        input_names = [
            operand.name if isinstance(operand, OnnxTensor) else self._add_constant(operand) for operand in operands
        ]
        output_name = self._reserve_name(f"{operator}_{next(self._name_counter)}")
        self._nodes.append(helper.make_node(operator, input_names, [output_name], output_name, **attributes))
        return OnnxTensor(self, output_name)

    def concatenate_columns(self, values: Sequence[OnnxTensor]) -> OnnxTensor:
        return self.add_node("Concat", *values, axis=1)

    def build_model(self, metadata: Mapping[str, str] | None = None) -> onnx.ModelProto:
        """Return the model, with `metadata` as its properties. It requires newer opsets only if its nodes do."""
        check_model_size(sum(node.ByteSize() for node in self._nodes) + self._constant_byte_count)
        graph = helper.make_graph(
            self._nodes,
            name="cuvee",
            inputs=self._inputs,
            outputs=self._outputs,
            initializer=self._constants,
            value_info=self.value_infos,
        )
        has_patterns = any(node.op_type == "RegexFullMatch" for node in self._nodes)
        opsets = [
            helper.make_opsetid("", _REGEX_OPSET_VERSION if has_patterns else _DEFAULT_OPSET_VERSION),
            helper.make_opsetid(_ML_DOMAIN, _ML_OPSET_VERSION),
        ]
        ir_version = helper.find_min_ir_version_for(opsets)  # it knows only the standard domains
        if any(node.domain == _RUNTIME_DOMAIN for node in self._nodes):
            opsets.append(helper.make_opsetid(_RUNTIME_DOMAIN, _RUNTIME_OPSET_VERSION))
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=ir_version, producer_name="cuvee", producer_version=__version__
        )
        helper.set_model_props(model, dict(metadata or {}))
        return model

    def _add_constant(self, value: Any) -> str:
        """Add `value` as an initializer, and return its name."""
        array = np.asarray(value)
        name = self._reserve_name(f"constant_{next(self._name_counter)}")
        self._constant_byte_count += array.nbytes
        check_model_size(self._constant_byte_count)  # protobuf cannot serialize a message of 2 GiB
        if array.dtype.kind == "U":
            array = array.astype(object)
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def _reserve_name(self, name: str) -> str:
        """Return `name` with underscores appended until it is unique, because a user's column may have any name."""
        while name in self._reserved_names:
            name += "_"
        self._reserved_names.add(name)
        return name
