"""The guard pages, on which the kernels' tests rely to detect out-of-bounds access."""

import subprocess
import sys
from pathlib import Path

import pytest

OUT_OF_BOUNDS_SCRIPT = """
import ctypes
import numpy as np
from tests.support.guards import copy_to_guarded_memory

array = copy_to_guarded_memory(np.ones(512))
ctypes.string_at(array.ctypes.data - 1, array.nbytes + 2)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="guard pages need mprotect")
def test_out_of_bounds_read_kills_the_process():
    result = subprocess.run([sys.executable, "-c", OUT_OF_BOUNDS_SCRIPT], cwd=Path(__file__).parents[2], check=False)
    assert result.returncode < 0
