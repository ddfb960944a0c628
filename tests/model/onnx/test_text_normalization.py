"""The ONNX graph normalizes any string as Python does."""

import string

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cuvee.data.schema.category import normalize_category
from cuvee.data.schema.text.normalization import build_alphabet, build_onnx_normalization, normalize_text
from cuvee.utils.onnx_builder import INT64, STRING, GraphBuilder

onnxruntime = pytest.importorskip("onnxruntime", reason="it has no wheel for this Python yet")

ALPHABET = build_alphabet([string.ascii_lowercase + "1字ᄀか+\u0301"])
UNKNOWN_CHARACTER_CODE = 2
MISSING_MARKER = "skip"
CHARACTERS = st.characters(codec="utf-8") | st.sampled_from(" aßİ½字각がか\u3099\uff9e\u309b'\u0301\0+--")


@pytest.fixture(scope="module", params=["letters", "signs", "accents"])
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def session(mode):
    graph = GraphBuilder(["x"])
    texts = graph.add_input("x", STRING).apply("Unsqueeze", [1])
    codes = build_onnx_normalization(texts, ALPHABET, [MISSING_MARKER], mode)
    graph.add_output("codes", codes.to_int64(), INT64, "length")
    return onnxruntime.InferenceSession(graph.build_model().SerializeToString())


@given(st.lists(st.text(CHARACTERS, max_size=9), min_size=1))
@example(["\0", "a\0b", "a-", "-1", "a-b", "a - b", "a--b", "a --b", "-", "11.0", " -1.0 ", " NA ", "skip ", "\u3099"])
def test_onnx_normalization_matches_python(session, mode, texts):
    (padded_codes,) = session.run(None, {"x": np.array(texts, object)})

    for text, codes in zip(texts, padded_codes, strict=True):
        category = "" if text.strip() == MISSING_MARKER else normalize_category(text)
        normalized = normalize_text(category, mode) or " "
        expected = [ALPHABET.get(character, UNKNOWN_CHARACTER_CODE) for character in normalized]
        assert codes[codes > 0].tolist() == expected
