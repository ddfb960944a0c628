"""Serialization of a model to and from the bytes of a model file."""

import os

from cuvee.model.saved_model import SavedModel
from cuvee.model.serialization.container import (
    ContainerContents,
    pack_container,
    read_model_bytes,
    unpack_container,
    wrap_load_errors,
)
from cuvee.model.serialization.conversion import from_stored_model, to_stored_model
from cuvee.model.serialization.json_codec import encode_struct
from cuvee.model.serialization.migrations import FORMAT_VERSION, migrate_model
from cuvee.utils.files import resolve_model_path


def serialize_model(saved: SavedModel) -> bytes:
    """Return the bytes of a model file in the current format."""
    saved.validate_names()
    return pack_container(ContainerContents(FORMAT_VERSION, *encode_struct(to_stored_model(saved))))


def deserialize_model(data: bytes, name: str) -> SavedModel:
    """Parse, migrate and validate a model file of any format. `name` identifies it in error messages."""
    with wrap_load_errors(name):
        saved = from_stored_model(migrate_model(unpack_container(data, name, FORMAT_VERSION)))
        saved.validate()
    return saved


def read_model(path: str | os.PathLike[str]) -> SavedModel:
    """Load the model file at `path`, or the one in the output directory `path`."""
    model_path = resolve_model_path(path)
    return deserialize_model(read_model_bytes(model_path), os.fspath(model_path))
