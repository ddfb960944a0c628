"""Copying fields between the file format's structs and the in-memory dataclasses."""

import dataclasses
from typing import Any, TypeVar

import msgspec
import numpy as np

from cuvee.model.serialization.field_names import get_attribute_names
from cuvee.model.serialization.json_codec import get_element_type

T = TypeVar("T")


def to_struct(struct_type: type[T], source: Any, /, **fields: Any) -> T:
    """Build a struct from `fields` and, for the remaining fields, the attributes of `source`.

    Arrays are converted to the dtypes that the struct declares.
    """
    for field, attribute in get_attribute_names(struct_type).items():
        value = fields[field] if field in fields else getattr(source, attribute)
        if isinstance(value, np.ndarray):
            annotations = {info.name: info.type for info in msgspec.structs.fields(struct_type)}  # type: ignore[arg-type]
            value = value.astype(get_element_type(annotations[field]), copy=False)
        fields[field] = value
    return struct_type(**fields)


def from_struct(dataclass_type: type[T], struct: Any, /, **attributes: Any) -> T:
    """Build a dataclass from `attributes` and the fields of `struct`. A field that the class lacks is skipped."""
    expected = {field.name for field in dataclasses.fields(dataclass_type)}  # type: ignore[arg-type]
    for field, attribute in get_attribute_names(type(struct)).items():
        if attribute in expected:
            attributes.setdefault(attribute, getattr(struct, field))
    return dataclass_type(**attributes)


def to_optional_struct(struct_type: type[T], source: Any) -> T | None:
    return None if source is None else to_struct(struct_type, source)


def from_optional_struct(dataclass_type: type[T], struct: Any) -> T | None:
    return None if struct is None else from_struct(dataclass_type, struct)
