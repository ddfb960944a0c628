"""Compiling the kernels for other targets. These tests are slow, because each compiles in a new process."""

import os
import platform
import re
import shutil
import stat
import sys
from pathlib import Path

import pytest

from cuvee.engine.simd.host import LANE_COUNT
from tests.engine.processes import run_python

NETWORK_KERNEL_TESTS = ("test_step.py", "test_trainer.py", "test_predictor.py", "simd/test_bfloat16.py")


@pytest.mark.parametrize("lane_count", sorted({4, 8, 16} - {LANE_COUNT}))
def test_network_kernels_pass_with_other_vector_lengths(lane_count):
    paths = [Path(__file__).parent / name for name in NETWORK_KERNEL_TESTS]
    assert " passed" in run_python("-m", "pytest", "-qx", *paths, CUVEE_VECTOR_LENGTH=str(lane_count)).stdout


USE_EVERY_KERNEL_SCRIPT = """
import tempfile
import warnings

import cuvee
from cuvee.cli.app import main
from tests.support.samples import SHOPS, TARGETS

def raise_permission_error(*_, **__):
    raise PermissionError

tempfile.TemporaryFile = raise_permission_error  # simulates a read-only directory, even for root
warnings.simplefilter("ignore")
table = SHOPS.with_columns(note=SHOPS["kind"] + " near " + SHOPS["zip"], y=TARGETS["level"])
table.write_csv("a.csv")
for command in ("fit a.csv --target y --text note --out m", "predict m a.csv --explain --out b.csv"):
    try:
        main(command.split())
    except SystemExit as system_exit:
        assert not system_exit.code
cuvee.load("m").predict(table[:1])
X = SHOPS.select("area")
cuvee.CuveeRegressor("fast").fit(X, TARGETS["sales"]).predict_interval(X[:1])
cuvee.MLPRegressor(max_iter=2).fit(X.fill_null(0), TARGETS["sales"]).predict([[1]])
"""


def test_generic_cache_is_complete_and_works_read_only(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    environment = {"NUMBA_CPU_NAME": "generic", "PYTHONPATH": os.pathsep.join(sys.path)}
    assert "compiling" in run_python("-m", "cuvee", "compile", NUMBA_CACHE_DIR="built", **environment).stderr
    shutil.copytree("built", "moved", copy_function=shutil.copy)
    assert all(path.stat().st_mode & stat.S_IROTH for path in Path("moved").rglob("*.kernel"))
    result = run_python("-c", USE_EVERY_KERNEL_SCRIPT, NUMBA_CACHE_DIR="moved", **environment)
    assert "compiling" not in result.stderr


COMPILE_TRAINING_KERNEL_SCRIPT = """
import numba
import numpy as np
from cuvee.engine.ops.dense import LAYER_RECORD
from cuvee.engine.step import PLAN_RECORD, train_batches

plans_type = numba.typeof(np.zeros(1, PLAN_RECORD))
layers_type = numba.typeof(np.zeros(1, LAYER_RECORD))
signature = (plans_type, layers_type, numba.int64[::1], numba.int64, numba.int64, numba.int64)
train_batches.compile(signature)
"""

AARCH64_ASSEMBLY_SCRIPT = f"""
import platform
import re
from llvmlite import binding

platform.machine = lambda: "aarch64"  # selects the tile shapes for NEON
{COMPILE_TRAINING_KERNEL_SCRIPT}
binding.initialize_all_targets()
binding.initialize_all_asmprinters()
machine = binding.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine("neoverse-n1", opt=1)
llvm_ir = re.sub(r'"target-(cpu|features)"="[^"]*"', "", train_batches.inspect_llvm(signature))
module = binding.parse_assembly(llvm_ir)
module.triple = machine.triple
module.data_layout = str(machine.target_data)
print(machine.emit_assembly(module))
"""


def test_training_kernel_uses_vector_multiply_adds_on_aarch64(tmp_path):
    assembly = run_python("-c", AARCH64_ASSEMBLY_SCRIPT, CUVEE_VECTOR_LENGTH="4", NUMBA_CACHE_DIR=str(tmp_path)).stdout
    assert len(re.findall(r"fmla\s+v\d+\.4s", assembly)) > 100


@pytest.mark.skipif(platform.machine() != "x86_64", reason="compiles for an x86 target")
def test_bfloat16_tile_stays_in_registers_on_zen_4(tmp_path):
    assembly = run_python(
        "-c",
        COMPILE_TRAINING_KERNEL_SCRIPT + "print(train_batches.inspect_asm(signature))",
        NUMBA_CACHE_DIR=str(tmp_path),
        NUMBA_CPU_NAME="znver4",
        NUMBA_CPU_FEATURES="+avx512f,+avx512bf16",
        CUVEE_VECTOR_LENGTH="16",
    ).stdout
    basic_blocks = [block.partition("\n\tj")[0] for block in re.split(r"\n\.LBB\w+:", assembly)]
    inner_loop = max(basic_blocks, key=lambda block: block.count("vdpbf16ps"))
    instruction_count = inner_loop.count("vdpbf16ps")
    assert instruction_count > 0
    assert instruction_count % 24 == 0  # the largest tile has 6 rows of 4 vectors
    register_spill = re.search(r"%zmm.*\(%rsp\)|\(%rsp\).*%zmm", inner_loop)
    assert register_spill is None
