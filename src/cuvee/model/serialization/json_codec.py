"""JSON encoding of the format's structs. Arrays become tensors; tuples, dicts and non-finite floats are tagged."""

import math
import typing
from collections.abc import Set
from typing import Any, TypeVar

import msgspec
import numpy as np

from cuvee.errors import CuveeError

StructT = TypeVar("StructT")


class Real(float):
    """The field type of a float that may be NaN or infinite."""


class Free:
    """The field type of an estimator parameter: numbers, strings and None, nested in lists, tuples and dicts."""

    def __init__(self, value: Any) -> None:
        self.value = value


def encode_struct(struct: Any) -> tuple[Any, dict[str, Any]]:
    """Return `struct` as JSON-compatible builtins, and its arrays by tensor name."""
    tensors: dict[str, Any] = {}

    def encode_value(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = str(len(tensors))
            tensors[name] = np.ascontiguousarray(value)
            return name
        return _add_tags(value.value if isinstance(value, Free) else value)

    return msgspec.to_builtins(struct, enc_hook=encode_value), tensors


def decode_struct(fields: Any, struct_type: type[StructT], tensors: dict[str, Any]) -> StructT:
    """Invert `encode_struct`, consuming `tensors`. `struct_type` determines every type, never the file."""

    def decode_value(hint: Any, value: Any) -> Any:
        if hint is Free:
            return Free(_remove_tags(value))
        if hint is Real:
            return Real(msgspec.convert(_remove_tags(value), float))
        tensor = tensors.pop(value)  # a tensor is used once, so a small file cannot allocate much memory
        array = tensor.astype(get_element_type(hint), casting="no", copy=False)
        return np.require(array, requirements=("C", "A", "W"))

    try:
        return msgspec.convert(fields, struct_type, dec_hook=decode_value)
    except msgspec.ValidationError as error:
        raise ValueError(*error.args) from None


def get_element_type(hint: Any) -> Any:
    """Return the element type of an optional `NDArray[element]`, whose structure depends on the NumPy version."""
    if type(None) in typing.get_args(hint):
        return get_element_type(typing.get_args(hint)[0])
    last_argument = typing.get_args(hint)[-1]
    return typing.get_args(last_argument)[0] if typing.get_origin(last_argument) is np.dtype else last_argument


def _add_tags(value: Any) -> Any:
    """Convert `value` to JSON-compatible builtins, with a one-key dict for value type that JSON lacks."""
    if hasattr(value, "to_list"):
        value = value.to_list()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Set):
        value = sorted(value, key=str)
    if isinstance(value, dict):
        return {"dict": [_add_tags(list(pair)) for pair in value.items()]}
    if isinstance(value, list | tuple | range):
        items = [_add_tags(item) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"float": repr(float(value))}
    if value is None or isinstance(value, str | int):
        return value
    raise CuveeError(f"A model file cannot hold {value!r:.60}. Use numbers and text in parameters and labels.")


def _remove_tags(value: Any) -> Any:
    if isinstance(value, list):
        return [_remove_tags(item) for item in value]
    if isinstance(value, dict):
        ((tag, content),) = value.items()
        return {"dict": dict, "tuple": tuple, "float": float}[tag](_remove_tags(content))
    return value
