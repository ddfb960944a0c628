"""The fuzzer of the model loader. A file that is accepted must also predict and be saved again."""

import copy
import io
import json
import tempfile
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import safetensors.numpy

import cuvee
from cuvee.data.io.options import ReadOptions
from cuvee.model.serialization.container import ContainerContents, pack_container
from cuvee.model.serialization.model_file import read_model
from cuvee.workflow.predict import PredictOptions, predict_file
from tests.support.fuzzing.corpus import JSON_VALUES, corrupt_bytes
from tests.support.fuzzing.model_files import build_model_files
from tests.support.samples import SHOPS

_HEADER_OFFSET = 8  # a safetensors file starts with the length of its header, as a 64-bit integer
_MAX_VISITED_LIST_LENGTH = 2  # so that long lists do not attract most mutations


def fuzz_loader(seed):
    rng = Random(seed)
    with tempfile.TemporaryDirectory() as directory, np.errstate(all="ignore"), suppress(cuvee.CuveeError):
        data = rng.choice(build_model_files())
        path = Path(directory, "model")
        path.write_bytes(corrupt_bytes(data, rng) if rng.random() < 0.1 else _mutate_model_file(data, rng))
        _check_model_is_usable(path)
        return True
    return False


def _check_model_is_usable(path):
    table = SHOPS[:40].fill_null(0)
    model = cuvee.load(path)
    csv_file = io.BytesIO(table.write_csv().encode())
    chunks = predict_file(read_model(path), csv_file, ReadOptions(), PredictOptions(), str)
    assert sum(len(chunk.dataframe) for chunk in chunks) == len(table)
    model.save(path)
    feature_names = getattr(model, "feature_names_in_", None)
    if feature_names is not None and set(feature_names) <= set(table.columns):
        assert len(model.predict(table.select(list(feature_names)))) == len(table)


def _mutate_model_file(data, rng):
    """Return the model file `data` with one to three mutations of its tensors or its JSON, and a valid checksum."""
    header_length = int.from_bytes(data[:_HEADER_OFFSET], "little")
    header = json.loads(data[_HEADER_OFFSET : _HEADER_OFFSET + header_length])
    envelope = json.loads(header["__metadata__"]["cuvee"])
    contents = envelope["contents"]
    tensors = safetensors.numpy.load(data)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        container, key = rng.choice(list(_walk_entries(contents)))
        selector = rng.random()
        if selector < 0.35:
            name = rng.choice(sorted(tensors))
            tensors[name] = _mutate_tensor(tensors[name], rng)
        elif selector < 0.4:
            del container[key]
        else:
            source_container, source_key = rng.choice(list(_walk_entries(contents)))
            replacement = source_container[source_key] if selector < 0.5 else rng.choice(JSON_VALUES)
            container[key] = copy.deepcopy(replacement)
    return pack_container(ContainerContents(envelope["format"], contents, tensors))


def _walk_entries(container):
    """Yield the pair (container, key) for the entries of a dict or a list, recursively."""
    keys = container if isinstance(container, dict) else range(min(len(container), _MAX_VISITED_LIST_LENGTH))
    for key in keys:
        yield container, key
        if isinstance(container[key], dict | list):
            yield from _walk_entries(container[key])


def _mutate_tensor(original, rng):
    """Return a copy of the array `original` with another shape, dtype or values."""
    tensor = np.atleast_1d(original)
    mutations = [
        tensor[:-1],
        tensor[..., :1],
        tensor[None],
        tensor * 0,
        tensor + 10**6,
        tensor.astype(np.float16),
        tensor[::-1],
        *((tensor * factor).astype(tensor.dtype) for factor in (-1.0, np.nan, 1e30, 1e308)),
    ]
    return np.array(rng.choice(mutations), order="C")
