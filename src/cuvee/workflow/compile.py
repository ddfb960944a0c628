"""Filling the kernel cache, by running every kernel once on a synthetic table."""

import warnings
from pathlib import Path

import numpy as np
from scipy import sparse

from cuvee.engine.simd import cache
from cuvee.errors import CuveeError, TableWarning
from cuvee.estimators.ensemble_regressor import CuveeRegressor

_ROW_COUNT = 400


def compile_kernels() -> Path:
    """Compile the kernels that are not yet cached, and return the cache directory."""
    cache_directory = cache.find_writable_directory()
    if cache_directory is None:
        candidates = " or ".join(map(str, cache.get_cache_directories()))
        raise CuveeError(f"Cannot write to {candidates}. Set NUMBA_CACHE_DIR to a writable directory.")
    a, b = np.random.default_rng(0).random((2, _ROW_COUNT))
    table = {"a": a, "b": b, "words": [f"word{int(9 * value)} and more{int(50 * value) % 7}" for value in a]}
    matrix = sparse.random_array((_ROW_COUNT, _ROW_COUNT), density=0.05, random_state=0).tocsr()
    recipes = [{"learner": "trees", "trees": 9, "share": 1}, {"epochs": 2, "share": 1}]
    with warnings.catch_warnings(action="ignore", category=TableWarning):
        CuveeRegressor().fit(np.c_[a, b], a * b)
        CuveeRegressor("fast").fit(matrix, matrix.sum(axis=1))
        model = CuveeRegressor(text=["words"], recipes=recipes).fit(table, a + b)
        model.explain(table)
        model.predict({name: values[0] for name, values in table.items()})
    return cache_directory
