"""The container: safetensors, with one JSON string as metadata, and a checksum over both."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.numpy

from cuvee.errors import CuveeError
from cuvee.utils.limits import check_model_size

_METADATA_KEY = "cuvee"
_HEADER_LENGTH_BYTES = 8


class ContainerContents(NamedTuple):
    """The undecoded contents of a model file."""

    format_version: int
    fields: Any
    """Parsed JSON, in which an array is represented by its key in `tensors`."""
    tensors: dict[str, Any]


def pack_container(contents: ContainerContents) -> bytes:
    """Return the bytes of a model file, or raise CuveeError if it would exceed a size limit."""
    envelope = {"format": contents.format_version, "sha256": _compute_checksum(contents), "contents": contents.fields}
    text = json.dumps(envelope, separators=(",", ":"), allow_nan=False)
    check_model_size(len(text) + sum(tensor.nbytes for tensor in contents.tensors.values()))
    try:
        return safetensors.numpy.save(contents.tensors, {_METADATA_KEY: text})
    except safetensors.SafetensorError:
        raise CuveeError(
            "The model's names and categories take over 100 MB, which is the limit. Drop the columns of long text."
        ) from None


def read_model_bytes(path: Path) -> bytes:
    """Read the file at `path`, after checking its size against the limit."""
    with path.open("rb") as file:
        check_model_size(os.fstat(file.fileno()).st_size)
        return file.read()


def unpack_container(data: bytes, name: str, max_format_version: int) -> ContainerContents:
    """Parse `data` and verify its checksum. Call this within `wrap_load_errors`; `name` identifies it in messages."""
    tensors = safetensors.numpy.load(data)
    # safetensors returns metadata only for a file on disk, so parse the JSON header, which follows its length.
    header_length = int.from_bytes(data[:_HEADER_LENGTH_BYTES], "little")
    header = json.loads(data[_HEADER_LENGTH_BYTES : _HEADER_LENGTH_BYTES + header_length])
    metadata = header.get("__metadata__") or {}
    if _METADATA_KEY not in metadata:
        raise CuveeError(f"{name} is a safetensors file, but not a Cuvee model.")
    envelope = json.loads(metadata[_METADATA_KEY])
    if envelope["format"] > max_format_version:
        raise CuveeError(f"{name} has format {envelope['format']}, from a newer Cuvee. Upgrade Cuvee to open it.")
    contents = ContainerContents(envelope["format"], envelope["contents"], tensors)
    if envelope["sha256"] != _compute_checksum(contents):
        raise CuveeError(f"{name} was altered or damaged after it was saved. Copy or train it again.")
    return contents


@contextmanager
def wrap_load_errors(name: str) -> Iterator[None]:
    """Convert any exception that invalid contents can cause into a CuveeError that includes the file's `name`."""
    try:
        yield
    except CuveeError:
        raise
    except safetensors.SafetensorError:
        raise CuveeError(
            f"{name} is not a Cuvee model, or is cut short. Give a .cuvee file, or copy it again."
        ) from None
    except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError, RecursionError) as error:
        raise CuveeError(f"{name} is not a valid Cuvee model ({error}). Copy or train it again.") from None


def _compute_checksum(contents: ContainerContents) -> str:
    digest = hashlib.sha256(json.dumps(contents.fields, separators=(",", ":")).encode())
    for name, tensor in sorted(contents.tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {list(tensor.shape)}".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()
