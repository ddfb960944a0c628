"""Loads and stores between memory and registers. None of them checks bounds.

A vector is part of a row, which must be contiguous. Scalar access works with any strides.

The parameters of an `@intrinsic` function are Numba types, and those of its inner function are LLVM values.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from cuvee.engine.simd.addressing import (
    INDEX,
    ViewPointers,
    build_lowering,
    emit_row_indices,
    emit_tile_load,
    emit_tile_store,
)
from cuvee.engine.simd.numba_private import cgutils
from cuvee.engine.simd.tiles import INT32, VECTOR, TileType, emit_call, intrinsic

# The arguments of llvm.prefetch.
_PREFETCH_FOR_READ = INT32(0)
_PREFETCH_MAX_LOCALITY = INT32(3)
_PREFETCH_DATA_CACHE = INT32(1)


def _get_element_type(view_type: Any) -> Any:
    """Return the Numba type of a view's elements, which is the name of its address field."""
    address_field_name, _ = view_type.members[0]
    return getattr(types, address_field_name)


@intrinsic
def load_scalar(typing_context: Any, view: Any, row: Any, column: Any) -> Any:
    """Return view[row, column]."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view, row, column = values
        element_type = context.get_value_type(signature.return_type)
        return builder.load(ViewPointers(builder, view).emit_element_pointer(row, column, element_type), align=1)

    return _get_element_type(view)(view, INDEX, INDEX), lower


@intrinsic
def store_scalar(typing_context: Any, view: Any, row: Any, column: Any, scalar: Any) -> Any:
    """Set view[row, column] = scalar."""

    def emit(builder: Any, view: Any, row: Any, column: Any, scalar: Any) -> None:
        builder.store(scalar, ViewPointers(builder, view).emit_element_pointer(row, column, scalar.type))

    return types.void(view, INDEX, INDEX, _get_element_type(view)), build_lowering(emit)


def _build_vector_load(tile_type: TileType) -> Callable[..., Any]:
    """Build an intrinsic `load(view, row, column)` that returns a vector of `tile_type`."""

    def emit(builder: Any, view: Any, row: Any, column: Any) -> Any:
        return emit_tile_load(builder, ViewPointers(builder, view).emit_vector_pointers(row, column, tile_type))

    def load(typing_context: Any, view: Any, row: Any, column: Any) -> Any:
        return tile_type(view, INDEX, INDEX), build_lowering(emit)

    return intrinsic(load)


load = _build_vector_load(VECTOR)
"""Return view[row, column : column + LANE_COUNT]."""
load_quad = _build_vector_load(TileType(lane_count=4))
"""Return view[row, column : column + 4]."""


@intrinsic
def load_tile(typing_context: Any, prototype: Any, view: Any, row: Any, column: Any, row_count: Any) -> Any:
    """Return the tile with the shape of `prototype` that starts at view[row, column].

    `view` has `row_count` rows, and its last row is repeated if the tile extends past it.
    """

    def emit(builder: Any, _: Any, view: Any, row: Any, column: Any, row_count: Any) -> Any:
        view_pointers = ViewPointers(builder, view)
        pointers = []
        for tile_row in emit_row_indices(builder, row, row_count, prototype.row_count):
            pointers += view_pointers.emit_vector_pointers(tile_row, column, prototype)
        return emit_tile_load(builder, pointers)

    return prototype(prototype, view, INDEX, INDEX, INDEX), build_lowering(emit)


@intrinsic
def store(typing_context: Any, view: Any, row: Any, column: Any, tile: Any) -> Any:
    """Set view[row, column : column + width] = tile, for a `tile` of one row and any width."""

    def emit(builder: Any, view: Any, row: Any, column: Any, value: Any) -> None:
        emit_tile_store(builder, ViewPointers(builder, view).emit_vector_pointers(row, column, tile), value)

    return types.void(view, INDEX, INDEX, tile), build_lowering(emit)


@intrinsic
def load_column(typing_context: Any, view: Any, row: Any, column: Any) -> Any:
    """Return view[row : row + LANE_COUNT, column], for a `view` whose columns are contiguous."""

    def emit(builder: Any, view: Any, row: Any, column: Any) -> Any:
        pointer = ViewPointers(builder, view).emit_element_pointer(row, column, VECTOR.vector_type)
        return emit_tile_load(builder, [pointer])

    return VECTOR(view, INDEX, INDEX), build_lowering(emit)


@intrinsic
def store_column(typing_context: Any, view: Any, row: Any, column: Any, vector: Any) -> Any:
    """Set view[row : row + LANE_COUNT, column] = vector, for a `view` whose columns are contiguous."""

    def emit(builder: Any, view: Any, row: Any, column: Any, vector: Any) -> None:
        pointer = ViewPointers(builder, view).emit_element_pointer(row, column, VECTOR.vector_type)
        emit_tile_store(builder, [pointer], vector)

    return types.void(view, INDEX, INDEX, VECTOR), build_lowering(emit)


def _emit_array_pointer(context: Any, builder: Any, array_type: Any, array: Any, row: Any, column: Any) -> Any:
    """Emit a pointer to the vector at array[row, column] of a NumPy array."""
    array_struct = context.make_array(array_type)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, array_type, array_struct, [row, column])
    return builder.bitcast(pointer, VECTOR.vector_type.as_pointer())


@intrinsic
def load_from_array(typing_context: Any, array: Any, row: Any, column: Any) -> Any:
    """Return array[row, column : column + LANE_COUNT] of a NumPy array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit_tile_load(builder, [_emit_array_pointer(context, builder, array, *values)])

    return VECTOR(array, INDEX, INDEX), lower


@intrinsic
def store_to_array(typing_context: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Set array[row, column : column + LANE_COUNT] = vector in a NumPy array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        *location, vector = values
        emit_tile_store(builder, [_emit_array_pointer(context, builder, array, *location)], vector)

    return types.void(array, INDEX, INDEX, VECTOR), lower


@intrinsic
def prefetch(typing_context: Any, view: Any, row: Any, column: Any) -> Any:
    """Start loading view[row, column] into the cache. An address that is out of bounds is safe."""

    def emit(builder: Any, view: Any, row: Any, column: Any) -> None:
        pointer = ViewPointers(builder, view).emit_element_pointer(row, column, cgutils.int8_t)
        arguments = [pointer, _PREFETCH_FOR_READ, _PREFETCH_MAX_LOCALITY, _PREFETCH_DATA_CACHE]
        emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), arguments)

    return types.void(view, INDEX, INDEX), build_lowering(emit)
