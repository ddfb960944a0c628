from pathlib import Path

import pytest

from cuvee import CuveeError
from tests.support.commands import run_command
from tests.support.reading import read_column


def test_numeric_missing_marker_matches_any_format_of_the_number():
    assert read_column(["-200", "1,5", "-200,0"], missing=-200) == [None, 1.5, None]


def test_categorical_option_reads_numbers_as_strings():
    assert read_column(["1", "2.0"], categorical="x") == ["1", "2"]


def test_unknown_column_error_suggests_the_nearest_name():
    with pytest.raises(CuveeError, match="nearest names are 'x'"):
        read_column(["1"], categorical="X")


@pytest.mark.usefixtures("in_temporary_directory")
@pytest.mark.parametrize("option", ["categorical", "text", "numeric"])
def test_unknown_column_error_names_the_flag(option):
    Path("a.csv").write_text("dose,y\n1,2\n3,4\n")
    result = run_command("inspect", "a.csv", f"--{option}=dos")
    assert f"--{option}: there is no column 'dos'" in result.stderr
