"""The disk cache of compiled kernels. These tests use `shuffle`, which is the fastest kernel to compile."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import cuvee
from tests.engine.processes import run_python

SHUFFLE_SCRIPT = """
import sys
import numpy as np
from cuvee.engine.simd.shuffle import shuffle

indices = np.arange(9, dtype=sys.argv[1])
shuffle(indices, 0)
print(indices)
"""


def is_kernel_compiled(**environment):
    """Run the kernel in a new process, and return whether that process had to compile it."""
    return "compiling" in run_python("-c", SHUFFLE_SCRIPT, "int64", **environment).stderr


def test_editing_any_engine_file_invalidates_the_cache(tmp_path):
    shutil.copytree(Path(cuvee.__file__).parent, tmp_path / "cuvee", ignore=shutil.ignore_patterns("__pycache__"))
    environment = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert is_kernel_compiled(**environment)
    assert not is_kernel_compiled(**environment)
    with (tmp_path / "cuvee" / "engine" / "ops" / "activations.py").open("a") as file:
        file.write("# edited\n")
    assert is_kernel_compiled(**environment)


def test_kernels_run_without_a_writable_cache_directory(tmp_path):
    regular_file = tmp_path / "file"
    regular_file.touch()
    assert is_kernel_compiled(NUMBA_CACHE_DIR=str(regular_file))


def test_cache_survives_concurrent_writes_and_truncated_files(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}

    def run_concurrently():
        """Run two signatures of the kernel in concurrent processes, and return their distinct outputs."""
        processes = [
            subprocess.Popen([sys.executable, "-c", SHUFFLE_SCRIPT, dtype], env=environment, stdout=subprocess.PIPE)
            for dtype in ("int64", "int16")
        ]
        outputs = {process.communicate()[0] for process in processes}
        assert [process.returncode for process in processes] == [0, 0]
        return outputs

    expected = run_concurrently()
    assert len(expected) == 1
    assert run_concurrently() == expected
    for path in tmp_path.rglob("*.kernel"):
        path.write_bytes(path.read_bytes()[:40])
    assert run_concurrently() == expected
