"""The disk cache of compiled kernels. A file's name includes a hash of everything that the kernel depends on."""

import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cuvee.engine.simd import host
from cuvee.utils.files import expand_user_path, write_files

_ENGINE_DIRECTORY = Path(__file__).parents[1]
_HASH_LENGTH = 16  # hexadecimal digits


def get_cache_directories() -> list[Path]:
    """Return the cache directories. Kernels are read from all of them, and written to the first writable one."""
    if numba_cache_directory := os.environ.get("NUMBA_CACHE_DIR"):
        return [expand_user_path(numba_cache_directory) / "cuvee"]
    directories = [_ENGINE_DIRECTORY / "__pycache__"]
    user_cache_root = os.environ.get("LOCALAPPDATA") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    user_directory = expand_user_path(user_cache_root) / "cuvee"
    if user_directory.is_absolute():
        directories.append(user_directory)
    return directories


def find_writable_directory() -> Path | None:
    """Return the first cache directory that is writable, creating it if necessary, or None."""
    for directory in get_cache_directories():
        with suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()
            return directory
    return None


def has_kernel(name: str) -> bool:
    """Return whether the cache has any signature of the kernel `name`."""
    with suppress(OSError):
        pattern = f"{name}-{_compute_engine_hash()}-*"
        return any(any(directory.glob(pattern)) for directory in get_cache_directories())
    return False


def read_kernel_files(name: str, key: str) -> Iterator[bytes]:
    """Yield the content of the file for `name` and `key` from every cache directory that has one."""
    for directory in get_cache_directories():
        with suppress(OSError):
            yield (directory / _format_file_name(name, key)).read_bytes()


def write_kernel_file(name: str, key: str, content: bytes) -> None:
    """Write the file for `name` and `key`. A failure is ignored: the next process compiles the kernel again."""
    if directory := find_writable_directory():
        with suppress(OSError):
            write_files({directory / _format_file_name(name, key): content})


def _format_file_name(name: str, key: str) -> str:
    key_hash = hashlib.sha256(key.encode()).hexdigest()[:_HASH_LENGTH]
    return f"{name}-{_compute_engine_hash()}-{key_hash}.kernel"


@functools.cache
def _compute_engine_hash() -> str:
    """Hash the compilation target, the Python version and every source file of the engine."""
    digest = hashlib.sha256(f"{host.LANE_COUNT} {host.FEATURES} {sys.implementation.cache_tag}".encode())
    for source_path in sorted(_ENGINE_DIRECTORY.rglob("*.py")):
        digest.update(source_path.read_bytes())
    return digest.hexdigest()[:_HASH_LENGTH]
