"""ONNX export. Importing this package requires the optional package onnx."""

from importlib.util import find_spec

from cuvee.errors import MissingExtraError

if find_spec("onnx") is None:
    raise MissingExtraError.from_extra("onnx")
