"""Text normalization, in Python and in ONNX: letter case and punctuation are removed, and by default accents."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cuvee.data.column import StringColumn
from cuvee.data.missing_values import DEFAULT_MISSING_MARKERS
from cuvee.data.schema.onnx_patterns import make_pattern, pad_pattern

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

Normalization: TypeAlias = Literal["letters", "signs", "accents"]
"""What normalization retains. Each option retains more than the one before it:

letters : letters, digits, and symbols such as € and emoji
signs : also kana's voicing marks, and the signs of A+, B-, C# and <5
accents : also accents and vowel points
"""

_MISSING_STRINGS = frozenset((*DEFAULT_MISSING_MARKERS, "None", "null"))
"""Every string that pandas or a file reader converts to missing, so that the source makes no difference."""
_MAX_EXPANSION_LENGTH = 4  # the letters that one character may become
_BASE_LETTER_TABLE = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
"""The letters that Unicode does not decompose into a base letter and an accent."""
_IGNORED_PATTERN = re.compile("['\u2019\u02bc\u0640\ufe00-\ufe0f]")  # apostrophes, tatweel and variation selectors
_ACCENT_PATTERN = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u0670]")  # and vowel points
_UNSPACED_SCRIPT_PATTERN = re.compile("[\u3040-\u30ff\u3400-\u9fff\U00020000-\U000dffff]")  # kana and Chinese
_SEPARATING_HYPHEN_PATTERN = re.compile(r"-(?:(?<=\S-)(?=\S)|(?<!\S-)(?!\S))")  # inside a word, or between spaces
_SYMBOL_CATEGORIES = ("So", "Sc", "Cn", "Co")  # symbols, currency signs, and unassigned and private-use characters
_ZERO_WIDTH_SPACE = "\u200b"
_VOICING_MARKS = "\u3099\u309a"
_SIGNS = "+#<>=%*$±≤≥"
_HYPHENS = "-\u2010\u2013\u2212"

# In ONNX a letter is an integer token, and 0 is padding.
_SPACE_TOKEN = 1
_UNKNOWN_TOKEN = 2
_ONNX_CODE_POINT_RANGES = (range(0xD800), range(0xE000, 0x33500), range(0xE0000, 0xE01F0))
"""The code points that ONNX looks up. Surrogates and the unassigned and private-use planes are omitted."""


def _normalize_character(character: str, normalization: Normalization) -> str:
    """Return the normalized letters of `character`, in which a space is a word boundary.

    A symbol such as € or an emoji is a word by itself, and so is each character of Chinese and Japanese.
    """
    has_signs = normalization != "letters"
    has_accents = normalization == "accents"
    letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    if not has_accents:
        letters = letters.translate(_BASE_LETTER_TABLE)
    result = ""
    for letter in letters:
        category = unicodedata.category(letter)
        is_invisible = category == "Cf" and letter != _ZERO_WIDTH_SPACE
        if is_invisible or _IGNORED_PATTERN.match(letter) or (not has_accents and _ACCENT_PATTERN.match(letter)):
            continue
        is_symbol = category in _SYMBOL_CATEGORIES and not letter.isascii()
        is_unspaced_letter = category[0] == "L" and _UNSPACED_SCRIPT_PATTERN.match(letter) is not None
        if letter in _VOICING_MARKS:
            if has_signs:
                result = f"{result.rstrip()}{letter} "
        elif has_signs and letter in _HYPHENS:
            result += "-"
        elif is_symbol or is_unspaced_letter or (has_signs and letter in _SIGNS):
            result += f" {letter} "
        elif category[0] in "LMN":  # a letter, a mark or a number
            result += letter
        else:
            result += " "
    return result.replace("  ", " ")[:_MAX_EXPANSION_LENGTH]


class _TranslationTable(dict[int, str | None]):
    """A table for `str.translate` that normalizes each code point on its first lookup."""

    def __init__(self, normalization: Normalization) -> None:
        self._normalization = normalization

    def __missing__(self, code_point: int) -> str | None:
        # None, unlike the empty string, keeps str.translate on its fast path.
        letters = _normalize_character(chr(code_point), self._normalization) or None
        self[code_point] = letters
        return letters


_get_translation_table = functools.cache(_TranslationTable)


def normalize_text(value: str, normalization: Normalization) -> str:
    """Return the words of `value` with one space before, between and after them, or "" if it has no word."""
    if value in _MISSING_STRINGS:
        return ""
    text = value.translate(_get_translation_table(normalization))
    if "-" in text:
        text = _SEPARATING_HYPHEN_PATTERN.sub(" ", text)
    if not (words := text.split()):
        return ""
    text = f" {' '.join(words)} "
    if not text.isascii():
        for mark in _VOICING_MARKS:  # in decomposed and half-width kana, the mark is a separate character
            text = text.replace(f" {mark}", mark)
    return text


def normalize_text_column(column: StringColumn, normalization: Normalization) -> StringColumn:
    """Return `column` normalized, with only the categories that occur in it.

    The categories are in order of first occurrence, so that the result is the same from any source.
    """
    category_indices, first_row_indices, codes = np.unique(column.codes, return_index=True, return_inverse=True)
    order = first_row_indices.argsort()
    texts = [normalize_text(column.categories[index], normalization) for index in category_indices[order].tolist()]
    return StringColumn.from_codes(texts, order.argsort()[codes])


def format_term(term: str) -> str:
    """Return a normalized `term` for display: composed, and without spaces inside Chinese and Japanese."""
    unspaced = _UNSPACED_SCRIPT_PATTERN.pattern
    return unicodedata.normalize("NFC", re.sub(f"(?<={unspaced}) (?={unspaced})", "", term.strip()))


def build_alphabet(texts: Iterable[str]) -> dict[str, int]:
    """Return the token of the space and of each letter in the normalized `texts`, for `build_onnx_normalization`."""
    letters = sorted({*"".join(texts), "-", *_VOICING_MARKS} - {" "})
    return {" ": _SPACE_TOKEN} | {letter: token for token, letter in enumerate(letters, start=_UNKNOWN_TOKEN + 1)}


def build_onnx_normalization(
    strings: "OnnxTensor", alphabet: dict[str, int], missing_markers: Collection[str], normalization: Normalization
) -> "OnnxTensor":
    """Build the ONNX equivalent of `normalize_text`, on `strings` of shape (rows, 1).

    The result has shape (rows, max_length): the tokens in `alphabet` of each row's letters, padded with zeros. A row
    with no word is one space.
    """
    expansion_index_by_character, expansions = _build_expansion_table(alphabet, normalization)
    is_missing = strings.match_pattern(pad_pattern(make_pattern([*_MISSING_STRINGS, *missing_markers])))
    texts = is_missing.apply("Where", " ", strings)
    expansion_indices = texts.split_characters().encode_labels(expansion_index_by_character, 0)
    tokens = expansion_indices.gather_from(expansions).apply("Flatten")
    tokens = _compact_tokens(tokens, tokens.to_bool())
    tokens = _replace_separating_hyphens(tokens, alphabet["-"])
    tokens = _remove_repeated_spaces(tokens)

    first_mark, second_mark = (alphabet[mark] for mark in _VOICING_MARKS)
    precedes_mark = _match_token(tokens, first_mark, 1).apply("Or", _match_token(tokens, second_mark, 1))
    is_space_before_mark = _match_token(tokens, _SPACE_TOKEN).apply("And", precedes_mark)
    is_retained = is_space_before_mark.apply("Xor", tokens.to_bool())
    # Python reads a value such as 3.0 as 3, which removes its last two tokens: the zero and a space.
    is_among_last_two = _shift_tokens(tokens, 2).to_bool().apply("Not")
    is_zero_fraction = texts.match_pattern(pad_pattern(r"-?[0-9]+\.0")).apply("And", is_among_last_two)
    return _compact_tokens(tokens, is_retained.apply("And", is_zero_fraction.apply("Not")))


def _build_expansion_table(
    alphabet: dict[str, int], normalization: Normalization
) -> tuple[dict[str, int], NDArray[np.int32]]:
    """Return each character's row in a table of expansions, and that table of zero-padded tokens.

    Row 0 is the default, an unknown symbol between spaces. The characters that have it are omitted.
    """
    default_expansion = (_SPACE_TOKEN, _UNKNOWN_TOKEN, _SPACE_TOKEN)
    index_by_expansion: dict[tuple[int, ...], int] = {default_expansion: 0}
    index_by_character = {}
    for character in map(chr, itertools.chain(*_ONNX_CODE_POINT_RANGES)):
        letters = _normalize_character(character, normalization)
        expansion = tuple(alphabet.get(letter, _UNKNOWN_TOKEN) for letter in letters)
        if expansion != default_expansion:
            index_by_character[character] = index_by_expansion.setdefault(expansion, len(index_by_expansion))
    rows = [expansion + (0,) * (_MAX_EXPANSION_LENGTH - len(expansion)) for expansion in index_by_expansion]
    return index_by_character, np.array(rows, np.int32)


def _replace_separating_hyphens(tokens: "OnnxTensor", hyphen_token: int) -> "OnnxTensor":
    """Replace with a space each hyphen that has a space on both sides or on neither."""
    is_hyphen = _match_token(tokens, hyphen_token)
    is_symmetric = _match_token(tokens, _SPACE_TOKEN, -1).apply("Equal", _match_token(tokens, _SPACE_TOKEN, 1))
    return is_hyphen.apply("And", is_symmetric).apply("Where", np.int32(_SPACE_TOKEN), tokens)


def _remove_repeated_spaces(tokens: "OnnxTensor") -> "OnnxTensor":
    is_repeated_space = _match_token(tokens, _SPACE_TOKEN).apply("And", _match_token(tokens, _SPACE_TOKEN, -1))
    return _compact_tokens(tokens, is_repeated_space.apply("Xor", tokens.to_bool()))


def _match_token(tokens: "OnnxTensor", token: int, offset: int = 0) -> "OnnxTensor":
    """Return whether the token `offset` positions to the right of each position is `token`."""
    return _shift_tokens(tokens, offset).apply("Equal", np.int32(token))


def _shift_tokens(tokens: "OnnxTensor", offset: int) -> "OnnxTensor":
    """Return each row shifted left by `offset`, from -2 to 2, and filled with zeros."""
    return tokens.apply("Pad", [0, 2, 0, 3]).apply("Slice", [2 + offset], [offset - 3], [1])


def _compact_tokens(tokens: "OnnxTensor", retained_mask: "OnnxTensor") -> "OnnxTensor":
    """Move the tokens in `retained_mask` to the start of their rows, and trim the padding to the longest row.

    The discarded tokens are all scattered to an extra first column, which is then sliced off.
    """
    retained_flags = retained_mask.to_int64()
    destination_indices = retained_flags.apply("CumSum", 1) * retained_flags
    zeros = (tokens * np.int32(0)).apply("Pad", [0, 1, 0, 0])
    end = destination_indices.apply("ReduceMax").apply("Max", 1).apply("Reshape", [1]) + 1
    return zeros.apply("ScatterElements", destination_indices, tokens, axis=1).apply("Slice", [1], end, [1])
