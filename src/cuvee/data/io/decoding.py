"""Detection of a file's character encoding, and decoding with errors that a user can act on."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from cuvee.data.io.sources import FileContents, open_binary, read_prefix
from cuvee.errors import CuveeError
from cuvee.utils.option_names import format_option

_MAX_DETECTION_BYTES = 1 << 25
"""chardet holds its input in memory, which must not grow with the size of a streamed file."""
_UNICODE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = (*(f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))), "gb18030", "big5")
_WESTERN_ENCODING = "Windows-1252"
_WESTERN_CONFIDENCE_MARGIN = 0.017
"""Another encoding must lead by this much confidence. chardet has no such option, and reads a lone £ as Polish."""
_NON_ASCII_EXCERPT = re.compile(r"[^\r\n]{0,30}[^\x00-\x7f][^\r\n]{0,30}")


def detect_encoding(contents: FileContents) -> tuple[str, list[str]]:
    """Return the encoding of `contents`, and a warning unless it is Unicode or clearly Windows-1252."""
    prefix = read_prefix(contents, _MAX_DETECTION_BYTES + 1)
    if prefix.isascii() and b"\0" not in prefix:  # Importing chardet takes longer than reading a typical file.
        return "utf-8", []
    import chardet

    results = chardet.detect_all(
        prefix,
        ignore_threshold=True,
        max_bytes=_MAX_DETECTION_BYTES,
        include_encodings=(*_UNICODE_ENCODINGS, *_CODE_PAGES),
    )
    margins: dict[str | None, float] = {_WESTERN_ENCODING: _WESTERN_CONFIDENCE_MARGIN}
    best_result = max(results, key=lambda result: result["confidence"] + margins.get(result["encoding"], 0))
    encoding = best_result["encoding"] or "utf-8"  # chardet also reports None for text with many control characters.
    if encoding.lower() in _UNICODE_ENCODINGS or results[0]["encoding"] == _WESTERN_ENCODING:
        return encoding, []

    match = _NON_ASCII_EXCERPT.search(prefix.decode(encoding, "replace"))
    excerpt = match[0].strip() if match else ""
    warning = (
        f"Read the file as {encoding}, as in {excerpt!r}. If that is wrong, set the {format_option('encoding')} option."
    )
    return encoding, [warning]


@contextmanager
def open_text(contents: FileContents, encoding: str) -> Iterator[IO[str]]:
    """Open `contents` as text with its line endings unchanged. A decoding error in the block becomes a CuveeError."""
    with open_binary(contents) as binary_file:
        try:
            text_file = io.TextIOWrapper(binary_file, encoding, newline="")
        except LookupError:
            raise CuveeError(
                f"{format_option('encoding')} must name a text encoding, such as utf-8 or cp1250; got {encoding!r}."
            ) from None
        try:
            with text_file:
                yield text_file
        except UnicodeError as error:
            raise CuveeError(
                f"Cannot read the file as {encoding} ({error})."
                f" If it is text, set the {format_option('encoding')} option. Otherwise save the table as CSV."
            ) from None
