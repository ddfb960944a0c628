"""Term extraction and lookup, against a pure Python implementation."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuvee.data.schema.text.normalization import normalize_text
from cuvee.engine.terms import TermTable

NORMALIZED_TEXT = st.text("ab é字", max_size=12).map(lambda text: normalize_text(text, "signs"))
TEXTS = st.lists(NORMALIZED_TEXT, min_size=1, max_size=12)


def extract_terms(text, has_ngrams):
    """Return the set of words, word bigrams and, if `has_ngrams`, character n-grams of `text`."""
    words = text.split()
    terms = {f" {' '.join(words[start : start + length])} " for start in range(len(words)) for length in (1, 2)}
    if has_ngrams:
        terms |= {text[start : start + length] for length in (3, 4) for start in range(len(text) - length + 1)}
    return terms


@given(training_texts=TEXTS, query_texts=TEXTS, has_ngrams=st.booleans(), block_size=st.sampled_from([5, 1000]))
def test_terms_are_counted_once_per_text_and_found_in_new_texts(training_texts, query_texts, has_ngrams, block_size):
    weights = np.arange(len(training_texts)) % 3 + 1
    expected_weights = Counter()
    for text, weight in zip(training_texts, weights, strict=True):
        expected_weights.update(dict.fromkeys(extract_terms(text, has_ngrams), weight))

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("cuvee.engine.terms._CHARACTERS_PER_BLOCK", block_size)
        term_weights = TermTable(capacity=1000).add_terms(training_texts, weights, has_ngrams, min_weight=3)
        terms = list(term_weights)
        term_indices, row_offsets = TermTable.from_terms(terms).find_terms(query_texts, has_ngrams)

    assert term_weights == {term: weight for term, weight in expected_weights.items() if weight >= 3}
    for text, indices in zip(query_texts, np.split(term_indices, row_offsets[1:-1]), strict=True):
        assert sorted(terms[index] for index in indices) == sorted(term for term in terms if term in text)


def test_full_table_continues_to_count_its_terms():
    texts = [" a ", " b ", " c ", " a ", " c "]
    term_weights = TermTable(capacity=2).add_terms(texts, np.ones(5, int), has_ngrams=False, min_weight=1)
    assert term_weights == {" a ": 2, " b ": 1}
