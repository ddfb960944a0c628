"""What all commands share: exit codes, path handling and lazy imports."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.shop_commands import fit_shops, run_command_line


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("fit shops.csv --target Sale", "nearest names are 'sales'"),
        ("fit absent.csv --target sales", "Cannot read absent.csv"),
        ("fit shops.csv --target name", "identifier"),
        ("fit shops.csv --target since", "number or a class"),
        ("fit shops.csv --target level --task regression", "needs numbers"),
        ("fit shops.csv --target level --task ordinal", "--order"),
        ("fit shops.csv --target level --positive low", "two classes"),
        ("fit shops.csv --target sales --class-weight balanced", "classes"),
        ("fit shops.csv --target sales --dropout 7", "dropout"),
        ("fit shops.csv --target sales --hidden 3,x", "--hidden"),
        ("fit shops.csv --target sales --time kind", "date or a number"),
        ("fit shops.csv --target sales --out shops.csv", "is a file"),
        ("fit shops.csv --target sales --sheet 2", "does not apply"),
        ("predict shops.csv shops.csv", "not a Cuvee model"),
        ("predict absent.cuvee shops.csv", "No such file"),
    ],
)
def test_user_error_exits_with_code_2_and_names_its_cause(command_line, message):
    result = run_command_line(command_line, expected_returncode=2)
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["shops.csv"]


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*.*")}


def test_commands_do_not_overwrite_a_model_or_an_input():
    fit_shops("sales")
    expected_files = read_all_files()

    for command_line, message in [
        ("fit shops.csv --target sales --out out", "--force"),
        ("demo --out out", "--force"),
        ("predict out shops.csv --out out/../shops.csv", "also an input"),
        ("predict out shops.csv --out out/model.cuvee", "also an input"),
    ]:
        assert message in run_command_line(command_line, expected_returncode=2).stderr

    assert read_all_files() == expected_files


def test_tilde_expands_to_the_home_directory_in_every_output_path(monkeypatch):
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    # A leading "~$" is part of the filename, as in Excel's lock files.
    Path("~$new.csv").write_text("x,y\n" + "".join(f"{index / 3},{index % 17}\n" for index in range(40)))
    run_command_line("fit ~$new.csv --target y --cv 2 --effort fast --out m")

    run_command_line("predict m ~$new.csv --out ~/a/p.parquet")
    run_command_line("evaluate m ~$new.csv --out ~/b")
    run_command_line("export m --out ~/m.onnx")
    run_command_line("tune ~$new.csv --target y --trials 2 --cv 2 --effort fast --out ~/c")

    assert "already exists" in run_command_line("export ~/c --out ~/m.onnx", expected_returncode=2).stderr
    assert {path.name for path in Path().iterdir()} == {"home", "m", "shops.csv", "~$new.csv"}
    assert {path.name for path in Path("home").iterdir()} >= {"a", "b", "c", "m.onnx"}


@pytest.mark.parametrize(
    ("command_line", "slow_module"), [("--help", "numpy"), ("inspect -", "numba"), ("predict out -", "sklearn")]
)
def test_fast_command_does_not_import_a_slow_module(command_line, slow_module):
    fit_shops("sales")
    arguments = [sys.executable, "-X", "importtime", "-m", "cuvee", *command_line.split()]

    process = subprocess.run(arguments, input=Path("shops.csv").read_bytes(), capture_output=True, check=True)

    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.decode().splitlines()}
    assert process.stdout
    assert "typer" in imported_modules
    assert slow_module not in imported_modules
