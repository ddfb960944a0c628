"""A forked child either works or raises an error. It never deadlocks."""

import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs the fork start method")

SCRIPT_TEMPLATE = """
import multiprocessing, pathlib
import polars as pl
pathlib.Path("table.csv").write_text("x,kind\\n" + "1.5,a\\n2.5,b\\n" * 4000)
{parent_code}
def run_child():
{child_code}
child = multiprocessing.get_context("fork").Process(target=run_child, daemon=True)
child.start()
child.join(timeout=60)
exit_code = child.exitcode
child.kill()
assert exit_code == 0, f"the child's exit code is {{exit_code}}; None is a deadlock"
"""


def run_forked(directory, parent_code, child_code):
    """Run `parent_code` in a new interpreter, then `child_code` in a fork of it."""
    script = SCRIPT_TEMPLATE.format(
        parent_code=textwrap.dedent(parent_code), child_code=textwrap.indent(textwrap.dedent(child_code), "    ")
    )
    return subprocess.run([sys.executable, "-u", "-c", script], cwd=directory, capture_output=True, text=True)


@pytest.mark.parametrize("parent_code", ["import cuvee; cuvee.read_table('table.csv')", "pl.read_csv('table.csv')"])
def test_read_table_raises_if_the_parent_has_used_polars(parent_code, tmp_path):
    process = run_forked(tmp_path, parent_code, "import cuvee; cuvee.read_table('table.csv')")
    assert "CuveeError" in process.stderr
    assert '"spawn"' in process.stderr


def test_read_table_works_if_the_parent_has_only_imported_polars(tmp_path):
    process = run_forked(tmp_path, "from cuvee import read_table", "print(read_table('table.csv').shape)")
    assert process.stdout == "(8000, 2)\n", process.stderr


def test_polars_and_arrow_tables_are_accepted_if_the_parent_has_used_polars(tmp_path):
    parent_code = """
        import cuvee
        table = cuvee.read_table("table.csv")
        arrow_table = table.to_arrow()
        features = table[["kind"]]
        model = cuvee.CuveeRegressor("fast", random_state=0).fit(features, table["x"])
        expected = model.predict(table)
    """
    child_code = """
        assert (model.predict(table) == expected).all()
        assert (model.predict(arrow_table) == expected).all()
        assert (model.fit(features, table["x"]).predict(table) == expected).all()
    """
    process = run_forked(tmp_path, parent_code, child_code)
    assert process.returncode == 0, process.stderr


def test_records_are_accepted_if_the_parent_has_used_polars(tmp_path):
    parent_code = """
        import cuvee, numpy as np
        records = [
            {"c": "ab"[index % 2], "d": f"2024-01-{index % 28 + 1:02}T10:00+01:00", "m": f"{index % 90} kg"}
            for index in range(2000)
        ]
        columns = {name: [value] for name, value in records[0].items()}
        model = cuvee.CuveeRegressor("fast", random_state=0).fit(pl.DataFrame(records), np.arange(2000) % 2)
        def predict_records():
            return [model.predict(records), model.predict(records[0]), model.predict_interval(columns)]
        expected = predict_records()
    """
    process = run_forked(tmp_path, parent_code, "np.testing.assert_equal(predict_records(), expected)")
    assert process.returncode == 0, process.stderr
