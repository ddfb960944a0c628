"""Writers of workbooks, JSON, ARFF and statistical files, and a table to write in each format."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from tests.support.commands import run_command


def make_tree_table(row_count, seed=0):
    """Return a pandas dataframe of floats with missing values, integers, non-ASCII categories and a target y."""
    rng = np.random.default_rng(seed)
    widths = rng.uniform(0.1, 1, row_count).round(2)
    species = rng.choice(["ash", "red oak", "épicéa"], row_count)
    return pd.DataFrame(
        {
            "width": np.where(np.arange(row_count) % 9 == 4, np.nan, widths),
            "age": rng.integers(5, 90, row_count),
            "species": species,
            "y": (9 * widths + (species == "ash")).round(2),
        }
    )


def write_json(document):
    Path("table.json").write_text(json.dumps(document))
    return "table.json"


def write_arff(attributes, data_lines):
    attribute_lines = [f"@attribute {attribute}" for attribute in attributes]
    Path("a.arff").write_text("\n".join(["@relation r", *attribute_lines, "@data", *data_lines]))
    return "a.arff"


def write_statistical_file(path, columns, **metadata):
    """Write `columns` in the SPSS, Stata or SAS format that the extension of `path` names, and return `path`."""
    pyreadstat = pytest.importorskip("pyreadstat")
    writers = {".sav": pyreadstat.write_sav, ".dta": pyreadstat.write_dta, ".xpt": pyreadstat.write_xport}
    writers[Path(path).suffix](pd.DataFrame(columns), path, **metadata)
    return path


def create_workbook(path):
    """Return a workbook that stores numeric strings as numbers."""
    return xlsxwriter.Workbook(path, {"strings_to_numbers": True})


def write_lines_to_sheet(sheet, lines):
    """Write comma-separated `lines` to `sheet`, one field to a cell."""
    for row_index, line in enumerate(lines):
        sheet.write_row(row_index, 0, [field.strip('"') for field in line.split(",")])


def predict_as_strings(path):
    """Run `cuvee predict` with the model in the directory m, and return its rows as dicts of unparsed fields."""
    result = run_command("predict", "m", path)
    assert result.returncode == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout)))
