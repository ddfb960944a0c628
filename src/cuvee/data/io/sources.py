"""Access to the bytes of a path or a stream, decompressed and in a form that can be read more than once."""

import bz2
import errno
import gzip
import io
import lzma
import os
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any, BinaryIO, TypeAlias, TypeGuard

from cuvee.errors import CuveeError
from cuvee.utils.files import expand_user_path
from cuvee.utils.limits import MAX_LINE_LENGTH, check_compression_ratio

Source: TypeAlias = str | os.PathLike[str] | BinaryIO
FileContents: TypeAlias = bytes | Path
"""The bytes of a small file, or the path of a large file or of a directory."""

ZIP_SIGNATURE = b"PK\x03\x04"
APPLE_NUMBERS_ENTRY = "Index/Document.iwa"
"""The entry that identifies a zip archive as an Apple Numbers document."""
_DOCUMENT_ENTRIES = frozenset(("[Content_Types].xml", "mimetype", APPLE_NUMBERS_ENTRY))
"""The entries that identify a zip archive as an Office, OpenDocument or Numbers document."""
_SPOOL_BYTE_COUNT = 1 << 23
"""A longer stream is copied to a temporary file. A regular file is loaded only up to an eighth of this size."""
_SIGNATURE_BYTE_COUNT = 10
_DECOMPRESSORS_BY_SIGNATURE: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}


@contextmanager
def open_decompressed(source: Source) -> Iterator[FileContents]:
    """Yield the decompressed contents of `source`, which are valid until the block ends. "-" is standard input."""
    with ExitStack() as stack:
        contents = _load_contents(source, stack)
        if not is_directory(contents):
            contents = _decompress_contents(contents, stack)
        yield contents


def _load_contents(source: Source, stack: ExitStack) -> FileContents:
    """Return the contents of `source` without decompressing them. `stack` owns any open or temporary file."""
    if not isinstance(source, str | os.PathLike):
        return _spool_stream(source, stack)
    if os.fspath(source) == "-":
        return _spool_stream(sys.stdin.buffer, stack)
    path = expand_user_path(source)
    if path.is_dir():
        return path
    try:
        file = stack.enter_context(path.open("rb"))
    except OSError as error:
        raise CuveeError(f"Cannot read {os.fspath(source)}: {error.strerror}. Check the path.") from None
    if not path.is_file():  # A pipe or a device can be read only once.
        return _spool_stream(file, stack)
    if get_byte_count(path) > _SPOOL_BYTE_COUNT // 8:
        return path
    return file.read()


def _decompress_contents(contents: FileContents, stack: ExitStack) -> FileContents:
    """Return `contents` decompressed, or unchanged if they are not compressed. `stack` owns any temporary file."""
    with open_binary(contents) as file:
        try:
            if (stream := _open_decompressor(file)) is None:
                return contents
            with stream:
                return _spool_stream(stream, stack, lambda byte_count: check_compression_ratio(file.tell(), byte_count))
        except (OSError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError, RuntimeError, UnicodeError) as error:
            is_disk_error = getattr(error, "errno", None) not in (None, errno.EINVAL)
            if is_disk_error:
                raise
            raise CuveeError(
                f"The gzip, bz2, xz, zip or Excel file is damaged ({error}). Fetch or save it again."
            ) from None


def _open_decompressor(file: BinaryIO) -> IO[bytes] | None:
    """Return a stream of the decompressed `file`, or None if it is uncompressed or a document such as a workbook."""
    prefix = file.read(_SIGNATURE_BYTE_COUNT)
    file.seek(0)
    if prefix.startswith(ZIP_SIGNATURE):
        return _open_zip_entry(zipfile.ZipFile(file))
    for signature, open_stream in _DECOMPRESSORS_BY_SIGNATURE.items():
        if re.match(signature, prefix):
            stream: IO[bytes] = open_stream(file)
            return stream
    return None


def _open_zip_entry(archive: zipfile.ZipFile) -> IO[bytes] | None:
    """Open the only file in `archive`, ignoring hidden files. Return None if the archive is a document."""
    names = [name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")]
    if not _DOCUMENT_ENTRIES.isdisjoint(names):
        return None
    if len(names) != 1:
        raise CuveeError(f"The zip archive holds {len(names)} files, such as {names[:3]}. Unpack it, and give one.")
    return archive.open(names[0])


def _spool_stream(
    stream: IO[bytes], stack: ExitStack, check_byte_count: Callable[[int], None] | None = None
) -> FileContents:
    """Return the bytes of a short `stream`, or copy a long one to a temporary file that `stack` owns.

    `check_byte_count` is called with the size of the copy after each block, and may raise an error to stop it.
    """
    first_block = stream.read(_SPOOL_BYTE_COUNT)
    if not isinstance(first_block, bytes):
        raise CuveeError('The file is open as text. Open it with "rb", or give its path.')
    second_block = stream.read(_SPOOL_BYTE_COUNT)
    if not second_block:
        return first_block

    directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="cuvee-"))
    path = Path(directory, "table")
    remaining_blocks = iter(lambda: stream.read(_SPOOL_BYTE_COUNT), b"")
    with path.open("wb") as copy:
        for block in chain((first_block, second_block), remaining_blocks):
            copy.write(block)
            if check_byte_count is not None:
                check_byte_count(copy.tell())
    return path


def is_directory(contents: FileContents) -> TypeGuard[Path]:
    return isinstance(contents, Path) and contents.is_dir()


def open_binary(contents: FileContents) -> BinaryIO:
    return contents.open("rb") if isinstance(contents, Path) else io.BytesIO(contents)


def get_byte_count(contents: FileContents) -> int:
    return contents.stat().st_size if isinstance(contents, Path) else len(contents)


def read_prefix(contents: FileContents, size: int) -> bytes:
    """Return the first `size` bytes of `contents`."""
    with open_binary(contents) as file:
        return file.read(size)


def check_line_lengths(contents: FileContents) -> None:
    """Check that a line break follows within `MAX_LINE_LENGTH` bytes of each multiple of that length.

    This reads only one line at each of those offsets, so its cost is negligible.
    """
    with open_binary(contents) as file:
        for offset in range(0, get_byte_count(contents) - MAX_LINE_LENGTH, MAX_LINE_LENGTH):
            file.seek(offset)
            line = file.readline(MAX_LINE_LENGTH)
            if len(line) == MAX_LINE_LENGTH and b"\r" not in line:
                raise CuveeError(
                    f"The file has a line of over {MAX_LINE_LENGTH >> 20} MB, which is the limit. Is it a table?"
                )
