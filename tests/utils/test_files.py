"""A failed write leaves the existing files unchanged and no temporary file behind."""

import gzip
import os
import signal
import subprocess
import sys
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import python_calamine

from cuvee.cli.app import main
from cuvee.data.io import sources
from cuvee.utils.files import write_files
from tests.support.commands import run_command
from tests.support.models import make_regressor
from tests.support.samples import ROW_COUNT, SHOPS, TARGETS

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.usefixtures("in_temporary_directory")

FIT_COMMAND = "fit shops.csv --target sales --effort fast --members 1 --hidden 2 --cv 2 --out ."
EVALUATE_COMMAND = "evaluate saved shops.csv --out ."
TABLE_FILENAMES = ["a.csv", "a.csv.gz", "a.parquet", "a.xlsx"]
COMMANDS = [
    FIT_COMMAND,
    EVALUATE_COMMAND,
    "export saved --out a.onnx",
    *(f"predict saved shops.csv --out {filename}" for filename in TABLE_FILENAMES),
]
OUTPUT_FILENAMES = ["model.cuvee", "report.html", "metrics.json", "a.onnx", *TABLE_FILENAMES]


def read_files():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture(scope="module")
def model():
    return make_regressor(effort="fast").fit(SHOPS, TARGETS["sales"])


@pytest.fixture
def initial_files(model, in_temporary_directory):
    """Write the inputs of `COMMANDS` and an existing file at each output path, and return all their contents."""
    SHOPS.with_columns(TARGETS["sales"]).write_csv("shops.csv")
    model.save("saved")
    for filename in OUTPUT_FILENAMES:
        Path(filename).write_text("earlier")
    return read_files()


@pytest.fixture
def tempfile_directory(tmp_path_factory, monkeypatch):
    """An empty directory in which the tempfile module creates its files."""
    directory = tmp_path_factory.mktemp("tempfile")
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


@contextmanager
def limit_file_size(byte_count):
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, hard_limit))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))


def lock_file(filename, monkeypatch):
    """Make a rename to `filename` fail, as it does on Windows while another program has the file open."""
    replace_file = os.replace

    def replace_unless_locked(source, destination):
        if Path(destination).name == filename:
            raise PermissionError(13, "Access is denied", str(destination))
        replace_file(source, destination)

    monkeypatch.setattr(os, "replace", replace_unless_locked)


def interrupt_after_rename(filename, monkeypatch):
    """Raise KeyboardInterrupt immediately after the first rename to `filename`."""
    replace_file = os.replace

    def replace_and_interrupt(source, destination):
        replace_file(source, destination)
        if Path(destination).name == filename:
            monkeypatch.setattr(os, "replace", replace_file)
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", replace_and_interrupt)


@pytest.mark.parametrize("command_line", COMMANDS)
def test_full_disk_leaves_the_files_unchanged(command_line, initial_files, tempfile_directory, capsys):
    # For `fit`, the model is within the limit and the report that follows it is not.
    max_byte_count = 60_000 if command_line == FIT_COMMAND else 3000

    with limit_file_size(max_byte_count), pytest.raises(SystemExit) as exit_info:
        main([*command_line.split(), "--force"])

    assert exit_info.value.code == 2
    assert "too large" in capsys.readouterr().err
    assert read_files() == initial_files
    assert list(tempfile_directory.iterdir()) == []


@pytest.mark.parametrize("command_line", COMMANDS)
def test_keyboard_interrupt_leaves_the_files_unchanged(command_line, initial_files, monkeypatch):
    def raise_keyboard_interrupt(file_descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", raise_keyboard_interrupt)

    result = run_command(*command_line.split(), "--force")

    assert result.returncode == 130
    assert read_files() == initial_files


@pytest.mark.parametrize("failing_filename", ["first", "new", "last"])
@pytest.mark.parametrize(
    ("inject_failure", "expected_error"), [(lock_file, PermissionError), (interrupt_after_rename, KeyboardInterrupt)]
)
def test_failed_rename_restores_every_file(failing_filename, inject_failure, expected_error, monkeypatch):
    write_files({Path("first"): b"earlier", Path("last"): b"earlier too"})
    Path("first").chmod(0o640)
    expected_files = read_files()
    expected_status = Path("first").stat()
    inject_failure(failing_filename, monkeypatch)

    with pytest.raises(expected_error):
        write_files({Path("first"): b"later", Path("new"): b"later", Path("last"): b"later"})

    assert read_files() == expected_files
    status = Path("first").stat()
    assert status.st_mode == expected_status.st_mode
    assert status.st_mtime_ns == expected_status.st_mtime_ns


@pytest.mark.parametrize("command_line", [FIT_COMMAND, EVALUATE_COMMAND])
def test_locked_file_leaves_the_output_directory_unchanged(command_line, initial_files, monkeypatch):
    lock_file("metrics.json", monkeypatch)

    result = run_command(*command_line.split(), "--force")

    assert result.returncode == 2
    assert "metrics.json" in result.stderr
    assert read_files() == initial_files


@pytest.mark.usefixtures("initial_files")
@pytest.mark.parametrize(
    ("write_method", "output_filename"),
    [("gzip.GzipFile.write", "b.csv.gz"), ("polars.DataFrame.write_parquet", "b.parquet")],
)
def test_failed_write_deletes_the_decompressed_input(write_method, output_filename, tempfile_directory, monkeypatch):
    Path("shops.gz").write_bytes(gzip.compress(Path("shops.csv").read_bytes()))
    expected_files = read_files()
    temporary_paths = []

    def fail_to_write(*arguments, **options):
        temporary_paths.extend(tempfile_directory.iterdir())
        raise OSError("No space left on device")

    monkeypatch.setattr(sources, "_SPOOL_BYTE_COUNT", 1000)
    monkeypatch.setattr(write_method, fail_to_write)

    # The traceback in exit_info keeps the command's frames alive, so garbage collection cannot do the cleanup.
    with pytest.raises(SystemExit) as exit_info:
        main(["predict", "saved", "shops.gz", "--out", output_filename])

    assert exit_info.value.code == 2
    assert temporary_paths
    assert list(tempfile_directory.iterdir()) == []
    assert read_files() == expected_files


@pytest.mark.usefixtures("initial_files")
def test_workbook_over_the_zip64_limit_is_written(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 5000)

    assert run_command("predict", "saved", "shops.csv", "--out", "b.xlsx").returncode == 0

    with zipfile.ZipFile("b.xlsx") as archive:
        assert archive.getinfo("xl/worksheets/sheet1.xml").file_size > 5000
    sheet = python_calamine.load_workbook("b.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.height == ROW_COUNT + 1


def test_sigkill_during_a_write_leaves_the_existing_files_unchanged(initial_files):
    script = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); import cuvee.__main__"
    arguments = ["predict", "saved", "shops.csv", "--out", "a.csv", "--force"]

    process = subprocess.run([sys.executable, "-c", script, *arguments], check=False)

    assert process.returncode == -signal.SIGKILL
    assert read_files().items() >= initial_files.items()
