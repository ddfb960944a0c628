"""Views and records, which pass NumPy arrays to compiled code. A view is an address and two strides.

Python takes slices, transposes and broadcasts and stores them as views, so the kernels do no layout arithmetic and
one compiled copy serves every shape. A view does not keep its array alive.
"""

import ctypes
import functools
import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cuvee.engine.simd.host import FLOAT32_BYTES
from cuvee.utils.arrays import Float32Array

View: TypeAlias = Any
"""In compiled code, a record of dtype `FLOAT32_VIEW`, `FLOAT64_VIEW`, `INT32_VIEW` or `INT64_VIEW`."""
Record: TypeAlias = Any
"""In compiled code, one element of a structured array."""

CACHE_LINE_BYTES = 64
FLOATS_PER_CACHE_LINE = CACHE_LINE_BYTES // FLOAT32_BYTES


def build_record_dtype(**fields: Any) -> np.dtype[np.void]:
    """Build a structured dtype with C alignment from field names and their dtypes."""
    return np.dtype(list(fields.items()), align=True)


def _build_view_dtype(element_type: str) -> np.dtype[np.void]:
    """Build the dtype of a view. Strides are in bytes.

    The address field is named `element_type`, which is how the intrinsics know what it points to.
    """
    return build_record_dtype(**{element_type: "i8"}, row_stride="i8", column_stride="i8")


FLOAT32_VIEW = _build_view_dtype("float32")
FLOAT64_VIEW = _build_view_dtype("float64")
INT32_VIEW = _build_view_dtype("int32")
INT64_VIEW = _build_view_dtype("int64")
_VIEW_DTYPES = (FLOAT32_VIEW, FLOAT64_VIEW, INT32_VIEW, INT64_VIEW)


def allocate_records(dtype: np.dtype[np.void], count: int = 1) -> tuple[NDArray[np.void], Any]:
    """Allocate `count` zeroed records.

    Return the array that kernels take, and a ctypes array over the same memory, which Python writes much faster.
    """
    records = np.zeros(count, dtype)
    return records, _build_ctypes_array_type(dtype, count).from_buffer(records)


@functools.cache
def _build_ctypes_array_type(dtype: np.dtype[np.void], count: int) -> Any:
    return _build_ctypes_type(dtype) * count


@functools.cache
def _build_ctypes_type(dtype: np.dtype[Any]) -> Any:
    """Convert `dtype` to a ctypes type. A view's structure gets the `element_dtype` that its array must have."""
    if dtype.names is None:
        return np.ctypeslib.as_ctypes_type(dtype)
    fields = [(name, _build_ctypes_type(dtype[name])) for name in dtype.names]
    element_dtype = np.dtype(dtype.names[0]) if dtype in _VIEW_DTYPES else None
    return type("Record", (ctypes.Structure,), {"_fields_": fields, "element_dtype": element_dtype})


def set_record_fields(record: Any, **values: Any) -> None:
    """Set fields of a ctypes record from `allocate_records`.

    An array is stored as a view. A one-dimensional array gets a row stride of 0, so it is broadcast to every row.
    """
    for name, value in values.items():
        field = getattr(record, name)  # raises for an unknown name, which setattr would accept
        if not isinstance(value, np.ndarray):
            setattr(record, name, value)
            continue
        if value.dtype != field.element_dtype:
            raise TypeError(f"{name} has dtype {value.dtype}; expected {field.element_dtype}.")
        row_stride, column_stride = (0, *value.strides)[-2:]
        setattr(record, name, (value.ctypes.data, row_stride, column_stride))


def aligned_zeros(*shape: int) -> Float32Array:
    """Allocate a float32 array of zeros that starts on a cache line."""
    size = math.prod(shape)
    buffer = np.zeros(size + FLOATS_PER_CACHE_LINE, np.float32)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES // FLOAT32_BYTES
    return buffer[start : start + size].reshape(shape)
