import pytest

import cuvee
from tests.support.commands import run_command
from tests.support.reading import read_rows, read_text, write_rows

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.mark.parametrize("has_header", [False, True])
@pytest.mark.parametrize("row_count", [3, 100, 30_000])
@pytest.mark.parametrize("separator", ["::", "||", "|~|", "~~", ";;", " :: ", "<SEP>"])
def test_multi_character_separator_is_detected(separator, row_count, has_header):
    titles = ["Alien: Again (1999)", "Good, Bad", "Up|Down", None]
    expected_rows = [(index + 7, "FM"[index % 2], titles[index % 4], index % 9 + 0.5) for index in range(row_count)]
    rows = [["" if value is None else value for value in row] for row in expected_rows]
    if has_header:
        rows.insert(0, ["id", "sex", "title", "score"])
    table, _ = read_rows(rows, separator)
    assert table.rows() == expected_rows


@pytest.mark.parametrize(
    ("text", "expected_row"),
    [
        ("a|b|c\n" + "x||y\n" * 30, ("x", None, "y")),
        ("a;b;;\n" + "x;y;;\n" * 30, ("x", "y")),
        ("name\n" + "std::map\n" * 30, ("std::map",)),
        ("name,n\n" + "std::map,4\n" * 30, ("std::map", 4)),
        ('a::b\n1::"x::y"\n2::z\n', (1, "x::y")),
    ],
    ids=["empty field", "trailing separators", "one column", "two columns", "quoted"],
)
def test_repeated_symbol_in_the_data_is_not_a_separator(text, expected_row):
    assert read_text(text).row(0) == expected_row


def test_header_disambiguates_the_separator():
    assert read_text("code\tday\n" + "A\tFeb 1 2008\n" * 12).columns == ["code", "day"]
    assert read_text("name,tags\n" + "a,x;y\nb,y;z\n" * 20).columns == ["name", "tags"]
    assert read_text("site;lead\n" + "A;<0,5\nB;1,25\n" * 20)["lead"].to_list() == [0.25, 1.25] * 20


def test_separator_option_accepts_several_characters_but_no_quote():
    path = write_rows([["a", "b"], [1, "x y"], [2, "z"]], "-->")
    assert cuvee.read_table(path, separator="-->").rows() == [(1, "x y"), (2, "z")]
    assert run_command("inspect", path, "--separator=-->").returncode == 0
    assert "--separator" in run_command("inspect", path, '--separator="').stderr
