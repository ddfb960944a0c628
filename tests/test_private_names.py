"""Cuvee's assumptions about private names in its dependencies. A failure here means that a dependency has changed."""

import re
from concurrent.futures import ThreadPoolExecutor
from numbers import Real
from pathlib import Path

import numba
import pytest
from distributed import Client

import cuvee
from cuvee.engine.simd import numba_private
from cuvee.estimators.sklearn_private import MLP_CONSTRAINTS, Interval, StrOptions, check_constraints
from cuvee.training.executors import get_dask_client

PRIVATE_IMPORT = re.compile(
    r"^\s*from (sklearn|numba|distributed|dask)\S*(\._\S+ import| import (.*, )?_)", re.MULTILINE
)


def double_value(x):
    return 2 * x


def test_only_two_files_import_private_names():
    source_paths = Path(cuvee.__file__).parent.rglob("*.py")
    file_names = {path.name for path in source_paths if PRIVATE_IMPORT.search(path.read_text("utf-8"))}
    assert file_names <= {"sklearn_private.py", "numba_private.py"}


def test_scikit_learn_validates_parameters():
    constraints = {"fraction": [Interval(Real, 0, 1, closed="left")], "name": [StrOptions({"a"})]}
    check_constraints(constraints, {"fraction": 0, "name": "a"}, "Estimator")
    with pytest.raises(cuvee.CuveeError, match="'fraction' parameter of Estimator"):
        check_constraints(constraints, {"fraction": 1}, "Estimator")
    assert {"alpha", "solver", "max_fun"} <= MLP_CONSTRAINTS.keys()


def test_numba_compiles_without_reference_counting_and_loads_from_the_kernel_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    for expected_hit_count in (0, 1):
        dispatcher = numba.njit(**numba_private.JIT_OPTIONS)(double_value)
        numba_private.enable_disk_cache(dispatcher)
        assert dispatcher(21) == 42
        assert sum(dispatcher.stats.cache_hits.values()) == expected_hit_count


def test_numba_links_a_callee_without_machine_code():
    callee = numba.njit(**numba_private.CALLEE_JIT_OPTIONS)(double_value)
    caller = numba.njit(**numba_private.JIT_OPTIONS)(lambda x: callee(x) + 1)
    assert caller(20) == 41
    (compile_result,) = callee.overloads.values()
    assert not compile_result.library.get_pointer_to_function(compile_result.fndesc.llvm_func_name)


def test_dask_executor_exposes_its_client_and_options():
    options = {"workers": ["a"], "retries": 2}
    with Client(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", set_as_default=False) as client:
        assert get_dask_client(client.get_executor(**options)) == (client, options)
    assert get_dask_client(ThreadPoolExecutor(1)) == (None, {})
