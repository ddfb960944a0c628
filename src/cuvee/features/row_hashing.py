"""Hashes of table rows."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from cuvee.data.column import Column, StringColumn

_FIBONACCI_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio


def hash_rows(columns: Iterable[Column], row_count: int) -> NDArray[np.uint64]:
    """Return a 64-bit hash for each row, which depends only on that row's values in `columns`."""
    hashes = np.zeros(row_count, np.uint64)
    for column in columns:
        hashes ^= _hash_values(column)
        hashes *= _FIBONACCI_MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _hash_values(column: Column) -> NDArray[np.uint64]:
    if isinstance(column, StringColumn):
        digests = b"".join(
            hashlib.blake2b(category.encode(errors="replace"), digest_size=8).digest() for category in column.categories
        )
        return np.frombuffer(digests, np.uint64).take(column.codes)
    # Equal values need equal bits: adding 0 converts -0 to 0, and every NaN is replaced by the canonical one.
    values = column.values.astype(np.float64) + 0.0
    values[np.isnan(values)] = np.nan
    bits: NDArray[np.uint64] = values.view(np.uint64)
    return bits ^ (bits >> np.uint64(32))
