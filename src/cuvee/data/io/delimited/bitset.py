"""A packed array of bits, one for each byte of a text, that counts the set bits before any offset in constant time."""

import numpy as np
from numpy.typing import NDArray

from cuvee.utils.arrays import IndexArray


class Bitset:
    """Bits in little-endian 64-bit words, with the number of set bits before each word."""

    def __init__(self, flags: NDArray[np.bool_], mask_words: NDArray[np.uint64] | None = None) -> None:
        """Pack `flags`, and clear each bit that is not set in `mask_words`."""
        self._words = np.zeros(len(flags) // 64 + 1, "<u8")
        self._words.view(np.uint8)[: (len(flags) + 7) // 8] = np.packbits(flags, bitorder="little")
        if mask_words is not None:
            self._words &= mask_words
        bit_counts = np.bitwise_count(self._words)
        self._preceding_counts = bit_counts.cumsum(dtype=np.int64) - bit_counts

    def count_before(self, offsets: IndexArray) -> IndexArray:
        """Return the number of set bits before each of `offsets`."""
        word_indices = offsets >> 6
        low_bit_masks = ~(-1 << (offsets & 63)).view(np.uint64)
        counts_in_word = np.bitwise_count(self._words[word_indices] & low_bit_masks)
        return np.asarray(self._preceding_counts[word_indices] + counts_in_word)

    def to_indices(self) -> IndexArray:
        """Return the offsets of the set bits."""
        return np.unpackbits(self._words.view(np.uint8), bitorder="little").view(bool).nonzero()[0]

    def compute_even_parity_mask(self) -> NDArray[np.uint64]:
        """Return words in which a bit is set if an even number of bits are set up to and including its offset.

        For a bitset of quotes, these are the bytes outside quoted fields (prefix XOR; Langdale and Lemire, 2019).
        """
        parity_words = self._words.copy()
        for shift in (1, 2, 4, 8, 16, 32):
            parity_words ^= parity_words << np.uint64(shift)
        return np.where(self._preceding_counts & 1, parity_words, ~parity_words)
