"""Deciding whether an existing file may be replaced.

A CSV has no field for its author, and its columns do not show whether it was edited. So every output is tagged in
its modification time, whose last five digits of microseconds are a checksum of the command, the size and the leading
digits. Any later write resets that time, so the file no longer counts as an output. A file system that rounds times
loses the tag, so there every existing file is refused.
"""

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from cuvee.errors import CuveeError
from cuvee.utils.option_names import format_option

Command: TypeAlias = Literal["fit", "evaluate", "drift", "predict"]
"""`tune` and `demo` write the same files as `fit`."""

_TAG_COUNT = 100_000  # five decimal digits
_NANOSECONDS_PER_TAG = 1_000  # tags are one microsecond apart
_PERIOD_NANOSECONDS = _TAG_COUNT * _NANOSECONDS_PER_TAG


@dataclass(frozen=True)
class OutputOwner:
    """The writer of some output files. Unless `force` is set, it replaces only unmodified output of `command`."""

    command: Command
    force: bool = False

    def check_replaceable(self, paths: Iterable[Path]) -> None:
        """Raise CuveeError if writing to any of `paths` would destroy data. An empty file holds none."""
        for path in filter(Path.exists, paths):
            if not path.is_file():
                raise CuveeError(f"{path} is a directory or a special file. Choose another output path.")
            status = path.stat()
            if status.st_size and not self.force and not self._has_valid_tag(status):
                raise CuveeError(
                    f"{path} already exists, and is not an unmodified output of {self.command}."
                    f" Choose another output path, or pass {format_option('force', True)} to replace it."
                )

    def tag_file(self, path: Path) -> None:
        """Tag a complete, closed file. Its modification time moves back by under 0.2 s, never into the future."""
        status = path.stat()
        tagged_time = self._compute_tagged_time(status.st_mtime_ns - _PERIOD_NANOSECONDS, status.st_size)
        with suppress(OSError):  # some network file systems refuse utime, and the output is valid without a tag
            os.utime(path, ns=(status.st_atime_ns, tagged_time))

    def _has_valid_tag(self, status: os.stat_result) -> bool:
        return status.st_mtime_ns == self._compute_tagged_time(status.st_mtime_ns, status.st_size)

    def _compute_tagged_time(self, time_ns: int, byte_count: int) -> int:
        """Return `time_ns` with its last digits replaced by the checksum for a file of `byte_count` bytes."""
        period_start = time_ns - time_ns % _PERIOD_NANOSECONDS
        checksum = zlib.crc32(f"{self.command} {byte_count} {period_start}".encode())
        return period_start + checksum % _TAG_COUNT * _NANOSECONDS_PER_TAG
