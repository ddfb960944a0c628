"""Extracting the terms of normalized text: words, word bigrams and character n-grams.

A normalized text has single spaces before, between and after its words. A term is a substring of it, such as
" red wine ". A span is the (start, stop) of a term in the concatenated texts.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuvee.engine.simd.jit import jit_kernel
from cuvee.engine.simd.shuffle import GOLDEN_RATIO_64
from cuvee.utils.arrays import IndexArray

_CHARACTERS_PER_BLOCK = 1 << 17
_SPACE = ord(" ")
_MIN_NGRAM_LENGTH = 3
_MAX_NGRAM_LENGTH = 4
_MAX_TERMS_PER_CHARACTER = 3  # two n-grams end at a character, and a word and a bigram at most at every second one


class _Block(NamedTuple):
    """The term occurrences of some consecutive texts."""

    code_points: NDArray[np.uint32]
    """(character_count,): the concatenated texts."""
    spans: IndexArray
    """(occurrence_count, 2), into `code_points`."""
    span_stops: IndexArray
    """(text_count,): the index in `spans` after each text's last occurrence."""


class TermTable:
    """A hash table that assigns consecutive indices to up to `capacity` terms, identified by their 64-bit hashes.

    `find_terms` is thread-safe.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._term_count = 0
        self._slot_hashes = np.zeros(2 << capacity.bit_length(), np.uint64)
        self._slot_term_indices = np.zeros(len(self._slot_hashes), np.int32)

    @staticmethod
    def from_terms(terms: Sequence[str]) -> "TermTable":
        """Build a table in which terms[i] has the index i."""
        table = TermTable(len(terms))
        code_points, offsets = _encode_texts(terms)
        spans = np.stack([offsets[:-1], offsets[1:]], axis=1)
        block = _Block(code_points, spans, span_stops=np.array([len(terms)]))
        table._look_up_block(block, first_spans=np.empty_like(spans))
        return table

    def find_terms(self, texts: Sequence[str], has_ngrams: bool) -> tuple[NDArray[np.int32], IndexArray]:
        """Return the indices of each text's distinct known terms, in CSR format: (term_indices, row_offsets)."""
        index_blocks = [np.empty(0, np.int32)]
        count_blocks = [np.zeros(1, np.int64)]
        for block in _iterate_blocks(texts, has_ngrams):
            term_indices, term_counts = self._look_up_block(block, first_spans=np.empty((0, 2), np.int64))
            index_blocks.append(term_indices)
            count_blocks.append(term_counts)
        return np.concatenate(index_blocks), np.concatenate(count_blocks).cumsum()

    def add_terms(self, texts: Sequence[str], weights: IndexArray, has_ngrams: bool, min_weight: int) -> dict[str, int]:
        """Add the terms of `texts` until the table is full.

        A term's weight is the sum of `weights` over the texts that contain it. Return the terms with a weight of at
        least `min_weight`, and their weights.
        """
        term_weights = np.zeros(self._capacity)
        first_spans = np.empty((self._capacity, 2), np.int64)
        text_offset = 0
        character_offset = 0
        for block in _iterate_blocks(texts, has_ngrams):
            previous_term_count = self._term_count
            term_indices, term_counts = self._look_up_block(block, first_spans)
            first_spans[previous_term_count : self._term_count] += character_offset
            text_weights = weights[text_offset : text_offset + len(term_counts)].astype(np.float64)
            np.add.at(term_weights, term_indices, text_weights.repeat(term_counts))
            text_offset += len(term_counts)
            character_offset += len(block.code_points)
        concatenated_texts = "".join(texts)
        frequent_indices = np.flatnonzero(term_weights >= min_weight)
        terms = (concatenated_texts[start:stop] for start, stop in first_spans[frequent_indices].tolist())
        return dict(zip(terms, term_weights[frequent_indices].astype(np.int64).tolist(), strict=True))

    def _look_up_block(self, block: _Block, first_spans: IndexArray) -> tuple[NDArray[np.int32], IndexArray]:
        """Return the concatenated indices of each text's distinct terms, and their count per text.

        An unknown term is added if `first_spans` has a row for its index, and its span is written to that row.
        """
        term_indices = np.empty(len(block.spans), np.int32)
        term_counts = np.empty(len(block.span_stops), np.int64)
        next_text_indices = np.zeros(self._capacity, np.int32)
        self._term_count = _look_up_terms(
            block.code_points,
            block.spans,
            block.span_stops,
            self._slot_hashes,
            self._slot_term_indices,
            self._term_count,
            first_spans,
            next_text_indices,
            term_indices,
            term_counts,
        )
        return term_indices[: term_counts.sum()].copy(), term_counts


def _encode_texts(texts: Sequence[str]) -> tuple[NDArray[np.uint32], IndexArray]:
    """Return the code points of the concatenated `texts`, and the offsets (len(texts) + 1,) that delimit them."""
    offsets = np.cumsum(np.fromiter((0, *map(len, texts)), np.int64, len(texts) + 1))
    return np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32), offsets


def _iterate_blocks(texts: Sequence[str], has_ngrams: bool) -> Iterator[_Block]:
    """Yield the term occurrences of `texts`, in blocks of about `_CHARACTERS_PER_BLOCK` characters."""
    texts_per_block = _CHARACTERS_PER_BLOCK * len(texts) // (sum(map(len, texts)) + 1) + 1
    for start in range(0, len(texts), texts_per_block):
        code_points, offsets = _encode_texts(texts[start : start + texts_per_block])
        spans = np.empty((_MAX_TERMS_PER_CHARACTER * len(code_points), 2), np.int64)
        span_stops = np.empty(len(offsets) - 1, np.int64)
        _find_term_spans(code_points, offsets, has_ngrams, spans, span_stops)
        yield _Block(code_points, spans[: span_stops[-1]], span_stops)


@jit_kernel
def _find_term_spans(code_points: Any, offsets: Any, has_ngrams: bool, spans: Any, span_stops: Any) -> None:
    """Find every term occurrence.

    Reads:  code_points (character_count,), offsets (text_count + 1,)
    Writes: the leading rows of spans (_MAX_TERMS_PER_CHARACTER * character_count, 2), span_stops (text_count,)
    """
    span_count = 0
    for text_index in range(len(span_stops)):
        text_start = offsets[text_index]
        last_space = -1
        second_last_space = -1
        for index in range(text_start, offsets[text_index + 1]):
            if has_ngrams:
                for length in range(_MIN_NGRAM_LENGTH, min(_MAX_NGRAM_LENGTH, index + 1 - text_start) + 1):
                    spans[span_count, 0] = index + 1 - length
                    spans[span_count, 1] = index + 1
                    span_count += 1
            # A space delimits a word if it starts the text, or if it is not adjacent to the last delimiter.
            if code_points[index] == _SPACE and index > last_space + (index > text_start):
                for term_start in (last_space, second_last_space):  # a word, then a bigram
                    if term_start >= 0:
                        spans[span_count, 0] = term_start
                        spans[span_count, 1] = index + 1
                        span_count += 1
                second_last_space = last_space
                last_space = index
        span_stops[text_index] = span_count


@jit_kernel
def _look_up_terms(
    code_points: Any,
    spans: Any,
    span_stops: Any,
    slot_hashes: Any,
    slot_term_indices: Any,
    term_count: int,
    first_spans: Any,
    next_text_indices: Any,
    term_indices: Any,
    term_counts: Any,
) -> int:
    """Implement `TermTable._look_up_block`, with linear probing. Return the new `term_count`.

    Updates: slot_hashes and slot_term_indices (a power of two,), first_spans (capacity or 0, 2)
    Writes:  the leading elements of term_indices (occurrence_count,), term_counts (text_count,)

    `next_text_indices` (capacity,) is zeroed scratch space. For each term, it has 1 + the last text that contained it.
    """
    slot_mask = np.uint64(len(slot_hashes) - 1)
    span_index = 0
    output_count = 0
    for text_index in range(len(span_stops)):
        previous_output_count = output_count
        while span_index < span_stops[text_index]:
            start = spans[span_index, 0]
            stop = spans[span_index, 1]
            span_index += 1
            term_hash = np.uint64(1)
            for index in range(start, stop):
                term_hash = (term_hash ^ np.uint64(code_points[index])) * GOLDEN_RATIO_64
                term_hash ^= term_hash >> np.uint64(29)
            slot = term_hash & slot_mask
            term_hash |= np.uint64(1)  # a hash of 0 marks an empty slot
            while slot_hashes[slot] != term_hash and slot_hashes[slot] != 0:
                slot = (slot + np.uint64(1)) & slot_mask
            if slot_hashes[slot] == 0:
                if term_count >= len(first_spans):
                    continue
                slot_hashes[slot] = term_hash
                slot_term_indices[slot] = term_count
                first_spans[term_count, 0] = start
                first_spans[term_count, 1] = stop
                term_count += 1
            term_index = slot_term_indices[slot]
            if next_text_indices[term_index] <= text_index:
                next_text_indices[term_index] = text_index + 1
                term_indices[output_count] = term_index
                output_count += 1
        term_counts[text_index] = output_count - previous_output_count
    return term_count
