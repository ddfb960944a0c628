"""Code generation that the memory intrinsics share: pointers into a view, and unaligned loads and stores."""

from collections.abc import Callable
from typing import Any

from numba import types

from cuvee.engine.simd.host import FLOAT32_BYTES
from cuvee.engine.simd.numba_private import cgutils
from cuvee.engine.simd.tiles import INT64, TileType

INDEX = types.int64


class ViewPointers:
    """Emits pointers to the elements of a view."""

    def __init__(self, builder: Any, view: Any) -> None:
        self._builder = builder
        fields_pointer = builder.bitcast(view, INT64.as_pointer())
        fields = [builder.load(builder.gep(fields_pointer, [INT64(index)])) for index in range(3)]
        for field in fields:  # a view never changes during a call, so LLVM may hoist these loads out of loops
            field.set_metadata("invariant.load", builder.module.add_metadata([]))
        address, self._row_stride, self._column_stride = fields
        self._base = builder.inttoptr(address, cgutils.voidptr_t)

    def emit_element_pointer(self, row: Any, column: Any, pointee_type: Any) -> Any:
        """Emit a pointer to view[row, column], for any strides."""
        return self._emit_pointer(row, self._builder.mul(column, self._column_stride), pointee_type)

    def emit_vector_pointers(self, row: Any, column: Any, tile_type: TileType) -> list[Any]:
        """Emit a pointer for each vector in one row of a tile at view[row, column]. The row must be contiguous."""
        byte_offset = self._builder.mul(column, INT64(FLOAT32_BYTES))
        first_pointer = self._emit_pointer(row, byte_offset, tile_type.vector_type)
        return [self._builder.gep(first_pointer, [INT64(index)]) for index in range(tile_type.vector_count)]

    def _emit_pointer(self, row: Any, byte_offset: Any, pointee_type: Any) -> Any:
        builder = self._builder
        row_pointer = builder.gep(self._base, [builder.mul(row, self._row_stride)])
        return builder.bitcast(builder.gep(row_pointer, [byte_offset]), pointee_type.as_pointer())


def emit_row_indices(builder: Any, start: Any, stop: Any, count: int) -> list[Any]:
    """Emit `count` consecutive row indices from `start`, clamped to `stop` - 1.

    A tile that extends past the last row repeats that row, so edges need no separate code.
    """
    last_row = builder.sub(stop, INT64(1))
    rows = [builder.add(start, INT64(offset)) for offset in range(1, count)]
    return [start, *(builder.select(builder.icmp_signed("<", row, last_row), row, last_row) for row in rows)]


def emit_vector_loads(builder: Any, pointers: list[Any]) -> list[Any]:
    """Emit a load of one vector from each of `pointers`, which need only the alignment of a float32."""
    return [builder.load(pointer, align=FLOAT32_BYTES) for pointer in pointers]


def emit_tile_load(builder: Any, pointers: list[Any]) -> Any:
    """Emit a tile with one vector from each of `pointers`."""
    return cgutils.pack_array(builder, emit_vector_loads(builder, pointers))


def emit_tile_store(builder: Any, pointers: list[Any], tile: Any) -> None:
    """Emit a store of one vector of `tile` to each of `pointers`."""
    for pointer, vector in zip(pointers, cgutils.unpack_tuple(builder, tile), strict=True):
        builder.store(vector, pointer, align=FLOAT32_BYTES)


def build_lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt `emit(builder, *values)` to the signature of a Numba lowering."""
    return lambda context, builder, signature, values: emit(builder, *values)
