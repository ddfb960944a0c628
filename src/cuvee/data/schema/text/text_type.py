"""The column type of text: prose, names and codes."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from cuvee.data.column import Column, StringColumn
from cuvee.data.schema.base import MIN_SUPPORT_ROW_COUNT, TermMatrix, TermMatrixType
from cuvee.data.schema.category import CategoryType, normalize_category_column
from cuvee.data.schema.context import ParseContext
from cuvee.data.schema.scan import ColumnScan
from cuvee.data.schema.text.contact_details import extract_contact_details
from cuvee.data.schema.text.detection import SERIAL_NUMBER_MASK, is_text_column, mask_serial_numbers
from cuvee.data.schema.text.normalization import (
    Normalization,
    build_alphabet,
    build_onnx_normalization,
    format_term,
    normalize_text,
    normalize_text_column,
)
from cuvee.utils.arrays import Float32Array, IndexArray

if TYPE_CHECKING:
    from cuvee.engine.terms import TermTable
    from cuvee.utils.onnx_builder import OnnxTensor

_MAX_TERM_LENGTH = 32  # characters
_MAX_SHORT_TEXT_LENGTH = 80  # mean characters in a value; longer text is prose
_MAX_PROSE_WORD_LENGTH = 12  # mean characters in a word
_SAMPLE_CHARACTER_COUNT = 10_000_000
_MIN_SAMPLE_ROW_COUNT = 100
_MAX_CANDIDATE_TERMS_PER_CHARACTER = 3
_MAX_CANDIDATE_TERM_COUNT = 2_000_000
_MAX_RANKED_TERM_COUNT = 200
_MIN_NORM = np.float32(1e-30)  # prevents a division by zero in a row with no terms
_MAX_HASH_FACTOR = 2**40  # small enough that a hash does not overflow int64


@dataclass(frozen=True)
class TextType(CategoryType, TermMatrixType):
    """A column of text. If its values repeat, it is categorical as well, and `categories` are normalized texts."""

    name: ClassVar[str] = "text"

    category_variants: Sequence[str] = ()
    terms: Sequence[str] = ()
    """Substrings of normalized values, in descending order of frequency. Whole words have a space at both ends."""
    term_scales: Float32Array = field(default_factory=lambda: np.empty(0, np.float32), compare=False)
    """The inverse document frequency of each term."""
    normalization: Normalization = "signs"
    is_declared: bool = False

    @classmethod
    def infer(cls, name: str, column: Column, context: ParseContext) -> tuple[Self, ColumnScan] | None:  # type: ignore[override]
        column_type = cls(is_declared=name in context.text_column_names)
        scan = column_type.scan(column, context)
        if column_type.is_declared or is_text_column(name, scan.column.to_string_column()):
            return column_type, scan
        return None

    def scan(self, column: Column, context: ParseContext) -> ColumnScan:
        normalized_column, _ = normalize_category_column(column.to_string_column(), context)
        return ColumnScan(normalized_column)

    @property
    def passthrough_types(self) -> tuple[type, ...]:
        return ()  # text is normalized and split into terms, which only the path for tables does

    def coerce(self, name: str, scan: ColumnScan, context: ParseContext) -> Column:
        return scan.column

    def fit_terms(self, column: Column, max_term_count: int) -> Self:
        """Learn the terms from a sample of the rows: words, word pairs and, except in prose, character n-grams."""
        assert isinstance(column, StringColumn)
        sample_size = self.count_rows_within(column, _SAMPLE_CHARACTER_COUNT) + _MIN_SAMPLE_ROW_COUNT
        row_indices = np.sort(np.random.default_rng(0).permutation(len(column))[:sample_size])
        sample = column[row_indices].take_rows(np.arange(len(row_indices)))  # without unused categories
        row_count_by_term = self._count_candidate_terms(sample)
        candidates = (
            term for term in row_count_by_term if len(term) <= _MAX_TERM_LENGTH and SERIAL_NUMBER_MASK not in term
        )
        terms = sorted(candidates, key=lambda term: -row_count_by_term[term])[:max_term_count]
        frequencies = np.minimum(np.array([row_count_by_term[term] for term in terms]) / len(row_indices), 1)
        return replace(self, terms=terms, term_scales=(1 - np.log(frequencies)).astype(np.float32))

    def _count_candidate_terms(self, sample: StringColumn) -> dict[str, int]:
        """Return the row count of each term in `sample` that has enough support.

        Unless the column is declared text, serial numbers are masked and contact details count only once.
        """
        from cuvee.engine.terms import TermTable  # imported lazily, because `cuvee inspect` does not need Numba

        contact_counts: Counter[str] = Counter()
        if not self.is_declared:
            sample, contact_counts = extract_contact_details(sample)
        normalized_sample = normalize_text_column(sample, self.normalization)
        texts = normalized_sample.categories
        row_counts = normalized_sample.count_categories()
        has_character_ngrams = not _is_prose(texts, row_counts)
        if not self.is_declared:
            texts = mask_serial_numbers(texts, row_counts)
        if contact_counts:
            # Each counts as one row, so that a term needs three different contacts and identifies none.
            contacts = [normalize_text(text, self.normalization) for text in contact_counts]
            texts = [*texts, *mask_serial_numbers(contacts, np.array(list(contact_counts.values())))]
            row_counts = np.pad(row_counts, (0, len(contacts)), constant_values=1)
        capacity = min(_MAX_CANDIDATE_TERMS_PER_CHARACTER * sum(map(len, texts)), _MAX_CANDIDATE_TERM_COUNT)
        return TermTable(capacity).add_terms(texts, row_counts, has_character_ngrams, MIN_SUPPORT_ROW_COUNT)

    def build_term_matrix(self, column: Column) -> TermMatrix:
        """Return the TF-IDF matrix, in which a term counts once in a value and each row has norm 1."""
        from scipy.sparse import csr_array

        normalized_column = normalize_text_column(column.to_string_column(), self.normalization)
        term_indices, row_starts = self._term_table.find_terms(normalized_column.categories, self._has_character_ngrams)
        values = self.term_scales[term_indices]
        term_counts = np.diff(row_starts)
        if len(term_indices):
            nonempty_mask = term_counts > 0
            norms = np.sqrt(np.add.reduceat(np.square(values), row_starts[:-1][nonempty_mask]))
            values /= norms.repeat(term_counts[nonempty_mask])
        index_dtype = np.int32 if len(term_indices) < 2**31 else np.int64
        shape = (len(term_counts), len(self.terms))
        matrix = csr_array((values, term_indices, row_starts.astype(index_dtype)), shape)
        return TermMatrix(matrix, normalized_column.codes.astype(np.int64))

    def compute_mean_row_size(self, column: Column) -> float:
        assert isinstance(column, StringColumn)
        lengths = np.fromiter(map(len, column.categories), np.int64)
        return float(column.count_categories() @ lengths) / len(column)

    def make_empty_column(self, column_count: int) -> Column:
        return StringColumn([""], np.zeros(1, np.int64))

    @functools.cached_property
    def _term_table(self) -> "TermTable":
        from cuvee.engine.terms import TermTable

        return TermTable.from_terms(self.terms)

    @functools.cached_property
    def _has_character_ngrams(self) -> bool:
        return not all(map(_is_word_term, self.terms))

    @functools.cached_property
    def _alphabet(self) -> dict[str, int]:
        return build_alphabet([*self.terms, *self.categories])

    def find_top_terms(self, weights: Float32Array, count: int) -> list[list[str]]:
        """Rank only the terms that are whole words, unless there are fewer than 2 * `count` of them."""
        candidate_indices = np.flatnonzero(list(map(_is_word_term, self.terms)))
        if len(candidate_indices) < 2 * count:
            candidate_indices = np.arange(len(self.terms))
        candidates = [self.terms[index] for index in candidate_indices.tolist()]
        # A word's effect is spread over all the terms inside it, so they are summed.
        inner_indices, starts = self._term_table.find_terms(candidates, self._has_character_ngrams)
        effects = np.add.reduceat(weights[inner_indices] * self.term_scales[inner_indices, None], starts[:-1])
        # A frequent term is more informative than a rare one: the factor is proportional to frequency ** 0.25.
        frequency_factors = np.exp(-self.term_scales[candidate_indices] / 4)
        word_counts = [max(len(term.split()), 1) for term in candidates]
        effects *= (frequency_factors / word_counts)[:, None]
        return [_select_top_terms(candidates, score_effects, count) for score_effects in effects.T]

    def with_categories(self, categories: list[str]) -> Self:
        return replace(self, categories=categories)

    def is_valid(self) -> bool:
        return (
            all(0 < len(term) <= _MAX_TERM_LENGTH and "  " not in term for term in self.terms)
            and len(set(self.terms)) == len(self.terms)
            and len(self._category_set) == len(self.categories)
            and self.has_valid_scales(len(self.terms))
        )

    def build_onnx_coercion(self, values: "OnnxTensor", missing_markers: Sequence[str]) -> "OnnxTensor":
        return build_onnx_normalization(values, self._alphabet, missing_markers, self.normalization)

    def build_onnx_product(self, values: "OnnxTensor", weights: Float32Array) -> "OnnxTensor":
        """Normalize the products instead of the term matrix, which takes far more memory."""
        score_count = weights.shape[1]
        is_present = values.count_ngrams([self._tokenize_text(term) for term in self.terms]).apply("Sign")
        # One product gives the unnormalized scores, the squared norm and the term count.
        sums = is_present @ np.column_stack(
            [weights * self.term_scales[:, None], self.term_scales**2, np.ones_like(self.term_scales)]
        )
        norms = sums.select_columns([score_count]).apply("Sqrt").apply("Max", _MIN_NORM)
        scores = sums.select_columns(range(score_count)) / norms
        term_counts = sums.select_columns([score_count + 1])
        return values.graph.concatenate_columns([scores, term_counts])

    def build_onnx_category_indices(
        self, values: "OnnxTensor", categories: list[str], missing_markers: Sequence[str]
    ) -> "OnnxTensor":
        """Look up each value by a hash: the dot product of its tokens with a random factor for each position."""
        hashed_length = max(map(len, categories)) + 1  # one more, so that a longer value has a different hash
        factors = np.random.default_rng(0).integers(_MAX_HASH_FACTOR, size=hashed_length)
        index_by_hash: dict[int, int] = {}
        for index, category in enumerate(categories):
            tokens: IndexArray = np.array(self._tokenize_text(category or " "))
            index_by_hash[int(tokens @ factors[: len(tokens)])] = index
        padded_tokens = values.to_int64().apply("Pad", [0, 0, 0, hashed_length]).select_columns(range(hashed_length))
        return (padded_tokens @ factors[:, None]).encode_labels(index_by_hash, len(categories))

    def _tokenize_text(self, text: str) -> list[int]:
        """Return the ONNX token of each letter of the normalized `text`."""
        return [self._alphabet[letter] for letter in text]


def _is_prose(texts: Sequence[str], row_counts: IndexArray) -> bool:
    """Return whether the normalized `texts`, weighted by `row_counts`, are long and have words of ordinary length."""
    character_count = row_counts @ [len(text) for text in texts]
    word_count = row_counts @ [text.count(" ") for text in texts]
    nonempty_row_count = row_counts[list(map(bool, texts))].sum()
    is_long = character_count > _MAX_SHORT_TEXT_LENGTH * nonempty_row_count
    return bool(is_long and character_count <= _MAX_PROSE_WORD_LENGTH * word_count)


def _is_word_term(term: str) -> bool:
    """Return whether `term` is one or more whole words, not a character n-gram."""
    return term[0] == term[-1] == " "


def _select_top_terms(terms: list[str], effects: Float32Array, count: int) -> list[str]:
    """Return up to `count` formatted `terms` with the largest positive `effects` and no word in common."""
    order = np.argsort(-effects, kind="stable")[:_MAX_RANKED_TERM_COUNT]
    selected_terms = []
    selected_words: set[str] = set()
    for index in order[effects[order] > 0]:
        words = terms[index].split()
        if selected_words.isdisjoint(words):
            selected_terms.append(format_term(terms[index]))
            selected_words.update(words)
    return selected_terms[:count]
