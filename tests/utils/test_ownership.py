"""Without `--force`, a command replaces only its own unmodified output."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import cuvee
from cuvee.evaluation.report.document import Report
from cuvee.utils.files import open_atomic
from cuvee.utils.ownership import OutputOwner
from tests.support.commands import run_command

FIT_ARGUMENTS = "train.csv --target y --effort fast --learners ridge --test new.csv"
FIT_OPTIONS = {"effort": "fast", "learners": "ridge", "cv": 2}
TABLE_FILENAMES = ["p.csv", "p.tsv", "p.csv.gz", "p.tsv.gz", "p.parquet", "p.xlsx"]
REPORT_FILENAMES = ["report.html", "metrics.json"]
DEMO_FILENAMES = ["model.cuvee", *REPORT_FILENAMES]
FIT_FILENAMES = [*DEMO_FILENAMES, "held_out.csv"]
USER_DATA = b"x,prediction,lower,upper\n1,2,1,3\n"


def make_table():
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    return pl.DataFrame({"x": x, "y": 2 * x + noise})


TABLE = make_table()


@pytest.fixture(scope="module")
def fit_result():
    return cuvee.fit(TABLE, "y", **FIT_OPTIONS)


@pytest.fixture(autouse=True)
def create_project(fit_result, in_temporary_directory, monkeypatch):
    """Write train.csv, new.csv, a fit's output in the directory m, and the empty directory out."""
    monkeypatch.setattr(Report, "to_html", lambda report: f"<h1>{report.title}</h1>")
    TABLE.write_csv("train.csv")
    TABLE[:30].write_csv("new.csv")
    fit_result.save("m")
    Path("out").mkdir()


def read_directory(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def check_success(command_line):
    result = run_command(*command_line.split())
    assert result.returncode == 0, result.stderr


def check_refusal(command_line, path):
    """Check that the command refuses to replace `path`, and leaves its directory unchanged."""
    expected_files = read_directory(Path(path).parent)
    result = run_command(*command_line.split())
    assert result.returncode == 2
    assert result.stderr.startswith(f"Error: {Path(path)} already exists")
    assert "--force" in result.stderr
    assert result.stdout == ""
    assert read_directory(Path(path).parent) == expected_files


@pytest.mark.parametrize(
    ("command_line", "filenames"),
    [
        ("fit absent.csv --target y", FIT_FILENAMES),
        ("tune absent.csv --target y", FIT_FILENAMES),
        ("demo", DEMO_FILENAMES),
        ("evaluate m absent.csv", REPORT_FILENAMES),
        ("drift m absent.csv", REPORT_FILENAMES),
    ],
)
def test_user_file_in_the_output_directory_is_detected_before_reading_the_input(command_line, filenames):
    for filename in filenames:
        path = Path("out", filename)
        path.write_bytes(USER_DATA)
        check_refusal(f"{command_line} --out out", path)
        path.unlink()


@pytest.mark.parametrize("command_line", [f"fit {FIT_ARGUMENTS}", "evaluate m new.csv", "drift m new.csv"])
def test_force_replaces_a_user_file(command_line):
    Path("out/metrics.json").write_bytes(USER_DATA)
    Path("out/notes.txt").write_bytes(USER_DATA)

    check_success(f"{command_line} --out out --force")

    assert json.loads(Path("out/metrics.json").read_text())["version"] == cuvee.__version__
    assert Path("out/notes.txt").read_bytes() == USER_DATA


@pytest.mark.parametrize("filename", TABLE_FILENAMES)
def test_predict_replaces_only_its_own_output(filename):
    path = f"out/{filename}"
    Path(path).write_bytes(USER_DATA)

    check_refusal(f"predict m absent.csv --out {path}", path)
    check_success(f"predict m new.csv --out {path} --force")
    check_success(f"fit {FIT_ARGUMENTS} --out m --force --seed 1")
    check_success(f"predict m train.csv --out {path} --keep y")

    table = cuvee.read_table(path)
    assert table.columns == ["y", "prediction", "lower", "upper"]
    np.testing.assert_allclose(table["prediction"], cuvee.load("m").predict(TABLE.select("x")), rtol=1e-5)
    assert list(read_directory("out")) == [filename]


@pytest.mark.parametrize(
    "edit_table",
    [
        pytest.param(lambda table: table.with_columns(note=pl.lit("call back")), id="append_column"),
        pytest.param(lambda table: table.select(pl.lit("call back").alias("note"), pl.all()), id="prepend_column"),
        pytest.param(lambda table: pl.concat([table, table[:1]]), id="append_row"),
        pytest.param(lambda table: table.reverse(), id="reverse_rows"),
    ],
)
def test_predict_does_not_replace_an_edited_output(edit_table):
    check_success("predict m new.csv --out out/p.csv")
    edit_table(pl.read_csv("out/p.csv", infer_schema=False)).write_csv("out/p.csv")
    check_refusal("predict m new.csv --out out/p.csv", "out/p.csv")


def test_predict_does_not_replace_a_workbook_with_an_added_sheet():
    check_success("predict m new.csv --out out/p.xlsx")
    with xlsxwriter.Workbook("out/p.xlsx") as workbook:
        workbook.add_worksheet().write_row(0, 0, ["x", "y", "prediction", "lower", "upper"])
        workbook.add_worksheet("budget").write(0, 0, "only copy")
    check_refusal("predict m new.csv --out out/p.xlsx", "out/p.xlsx")


def test_edit_that_restores_the_modification_time_is_detected_by_size():
    check_success("predict m new.csv --out out/p.csv")
    status = Path("out/p.csv").stat()
    Path("out/p.csv").write_bytes(USER_DATA)
    os.utime("out/p.csv", ns=(status.st_atime_ns, status.st_mtime_ns))
    check_refusal("predict m new.csv --out out/p.csv", "out/p.csv")


def test_tag_moves_the_modification_time_back_by_under_200_milliseconds():
    path = Path("out/p.csv")
    path.write_bytes(USER_DATA)
    original_time_ns = 1_700_000_000_123_456_000
    os.utime(path, ns=(original_time_ns, original_time_ns))

    OutputOwner("predict").tag_file(path)

    assert 0 < original_time_ns - path.stat().st_mtime_ns < 200_000_000
    check_success("predict m new.csv --out out/p.csv")


def test_output_stays_replaceable_in_a_moved_or_copied_directory():
    check_success("predict m new.csv --out out/p.csv")
    shutil.copytree("out", "copied")
    shutil.move("out", "moved")
    for directory in ("copied", "moved"):
        check_success(f"predict m train.csv --out {directory}/p.csv")
        assert len(pl.read_csv(f"{directory}/p.csv")) == 60


def test_empty_file_is_replaced():
    Path("out/p.csv").touch()
    check_success("predict m new.csv --out out/p.csv")
    assert len(pl.read_csv("out/p.csv")) == 30


def test_symbolic_link_is_resolved_to_its_target():
    Path("target.csv").write_bytes(USER_DATA)
    Path("out/p.csv").symlink_to("../target.csv")

    check_refusal("predict m new.csv --out out/p.csv", "out/p.csv")
    check_success("predict m new.csv --out out/p.csv --force")
    check_success("predict m train.csv --out out/p.csv")

    assert Path("out/p.csv").is_symlink()
    assert len(pl.read_csv("target.csv")) == 60


def test_force_replaces_neither_a_directory_nor_an_input():
    Path("out/p.parquet").mkdir()
    assert "is a directory" in run_command("predict", "m", "new.csv", "--out", "out/p.parquet", "--force").stderr
    assert "also an input" in run_command("predict", "m", "new.csv", "--out", "new.csv", "--force").stderr
    assert pl.read_csv("new.csv").equals(TABLE[:30])


def test_file_created_during_the_write_is_not_replaced():
    with (
        pytest.raises(cuvee.CuveeError, match="already exists"),
        open_atomic("out/p.csv", OutputOwner("predict")) as file,
    ):
        file.write(b"prediction\n1\n")
        Path("out/p.csv").write_bytes(USER_DATA)
    assert read_directory("out") == {"p.csv": USER_DATA}


@pytest.mark.parametrize(("command", "second_command"), [("evaluate", "drift"), ("drift", "evaluate")])
def test_report_is_replaced_only_by_the_command_that_wrote_it(command, second_command):
    check_refusal(f"{command} m new.csv --out m", "m/report.html")
    check_success(f"{command} m new.csv --out out")
    check_success(f"{command} m train.csv --out out")
    metrics = json.loads(Path("out/metrics.json").read_text())
    row_count = metrics["test"]["rows"] if command == "evaluate" else metrics["rows"]
    assert row_count == 60
    check_refusal(f"{second_command} m new.csv --out out", "out/report.html")
    check_refusal(f"fit {FIT_ARGUMENTS} --out out", "out/report.html")
    check_refusal("predict m new.csv --out m/held_out.csv", "m/held_out.csv")


def test_replacing_a_model_or_an_onnx_file_always_requires_force():
    check_refusal(f"fit {FIT_ARGUMENTS} --out m", "m/model.cuvee")
    Path("m/model.cuvee").unlink()
    check_success(f"fit {FIT_ARGUMENTS} --out m")
    check_success("export m --out out/m.onnx")
    check_refusal("export m --out out/m.onnx", "out/m.onnx")


def test_python_fit_accepts_force():
    Path("out/held_out.csv").write_bytes(USER_DATA)

    with pytest.raises(cuvee.CuveeError, match=r"held_out\.csv already exists.*force=True"):
        cuvee.fit("absent.csv", "y", out="out")
    assert read_directory("out") == {"held_out.csv": USER_DATA}

    cuvee.fit(TABLE, "y", out="out", force=True, **FIT_OPTIONS)
    assert len(pl.read_csv("out/held_out.csv")) == 60


@pytest.mark.parametrize("command", ["fit", "evaluate", "drift"])
def test_saving_in_python_follows_the_rule_of_the_command(command, fit_result):
    X = TABLE.select("x")
    save_functions = {
        "fit": fit_result.save,
        "evaluate": cuvee.evaluate(fit_result.model, X, TABLE["y"]).save_in,
        "drift": cuvee.drift(fit_result.model, X).save_in,
    }
    save_output = save_functions[command]
    Path("out/metrics.json").write_bytes(USER_DATA)

    with pytest.raises(cuvee.CuveeError, match=r"metrics\.json already exists.*force=True"):
        save_output("out")
    assert read_directory("out") == {"metrics.json": USER_DATA}

    save_output("out", force=True)
    save_output("out")
    assert set(read_directory("out")) == set(FIT_FILENAMES if command == "fit" else REPORT_FILENAMES)
    if command != "fit":
        check_success(f"{command} m new.csv --out out")
        with pytest.raises(cuvee.CuveeError, match="already exists"):
            save_output("m")


def test_fit_report_can_be_saved_over_its_own_files(fit_result):
    expected_files = read_directory("m")

    fit_result.report.save("m/report.html")
    fit_result.report.save_in("m")
    fit_result.save("m")

    assert read_directory("m") == expected_files
