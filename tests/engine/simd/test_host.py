"""Detecting the features of the compilation target."""

import platform

import pytest

from tests.engine.processes import run_python

AVX512_HOST_SCRIPT = """
from llvmlite import binding

features = binding.get_host_cpu_features()
features.update(avx=True, avx512f=True, avx512bf16=True)
binding.get_host_cpu_features = lambda: type(features)(features)

from numba.core.codegen import JITCPUCodegen
from cuvee.engine.simd import host

_, _, numba_features = JITCPUCodegen("test").magic_tuple()
assert host.FEATURES == numba_features
print(host.LANE_COUNT, host.HAS_BFLOAT16)
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86 feature names")
@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"NUMBA_ENABLE_AVX": "1"}, "16 True"),
        ({"NUMBA_ENABLE_AVX": "0"}, "4 False"),
        ({"NUMBA_ENABLE_AVX": "0", "NUMBA_CPU_FEATURES": "+avx"}, "8 False"),
        ({"NUMBA_CPU_NAME": "generic"}, "4 False"),
    ],
)
def test_features_match_the_numba_target(environment, expected):
    assert run_python("-c", AVX512_HOST_SCRIPT, **environment).stdout.strip() == expected
