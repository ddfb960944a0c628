"""The only Cuvee function that a pickled estimator refers to.

Its name and module must not change. Because pickles refer to nothing else, the estimator classes are free to move.
"""

import importlib
from typing import Any


def new_estimator(estimator_class: str | type) -> Any:
    """Return an uninitialized instance of `estimator_class`, which is a public class name or a user's subclass."""
    if isinstance(estimator_class, str):
        return object.__new__(getattr(importlib.import_module("cuvee"), estimator_class))
    return object.__new__(estimator_class)
