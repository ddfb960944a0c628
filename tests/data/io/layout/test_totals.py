import pytest
import xlsxwriter

import cuvee
from tests.support.commands import run_predict
from tests.support.reading import read_rows, save_size_model, set_chunk_size, write_rows

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

NUMBER_FORMATS = {
    "integer": lambda value: f"{value:.0f}",
    "cents": lambda value: f"{value:.2f}",
    "dollars": lambda value: f"${value:,.2f}",
    "euros": lambda value: f"{value:,.2f} €".translate(str.maketrans(",.", ".,")),
    "spaces": lambda value: f"{value:,.0f}".replace(",", " "),
}
TABLES_WITHOUT_A_TOTAL = {
    "counting": [["a", 1, 10], ["b", 2, 20], ["c", 3, 30]],
    "doubling": [[f"run{power}", 2**power, 8 * 2**power] for power in range(20)],
    "sparse": [[f"p{index}", int(index == 3), 5 if index == 7 else 0] for index in range(30)] + [["last", 1, 5]],
    "zeros": [[f"p{index}", 0, 0] for index in range(30)],
    "company": [["Shell", 380, 93], ["Eni", 130, 32], ["Exxon", 410, 62], ["BP", 240, 67], ["Total", 280, 101]],
    "recurring label": [["north", 117, 40], ["south", 233, 51], ["north", 341, 17], ["south", 691, 108]],
    "one column of three": [
        ["a", 117, 40, 7],
        ["b", 233, 51, 9],
        ["c", 341, 17, 4],
        ["d", 102, 33, 8],
        ["e", 793, 20, 3],
    ],
}


def make_labeled_rows(values, format_number=str):
    return [[f"지점{index}", *map(format_number, row)] for index, row in enumerate(values)]


@pytest.mark.parametrize("row_count", [4, 30, 3000])
@pytest.mark.parametrize("label", ["합계", "Итого", ""])
@pytest.mark.parametrize("number_format", NUMBER_FORMATS)
def test_total_row_is_skipped(number_format, label, row_count, rng):
    """Each value is rounded after the sum is taken. The last two columns have a mean and an unrelated number."""
    format_number = NUMBER_FORMATS[number_format]
    values = rng.uniform(100, 9000, (row_count, 4))
    rows = [["지점", "a", "b", "c", "d"], *make_labeled_rows(values, format_number)]
    totals = [*values.sum(axis=0)[:2], values[:, 2].mean(), 4321]
    expected, _ = read_rows(rows, ";")

    table, messages = read_rows([*rows, [label, *map(format_number, totals)]], ";")

    assert table.equals(expected)
    assert f"Line {row_count + 2}: skipped as a total" in messages


@pytest.mark.parametrize("is_first_row", [False, True])
@pytest.mark.parametrize(("min_value", "column_count"), [(10, 1), (-900, 3)])
def test_total_of_one_column_or_of_signed_values_is_skipped(min_value, column_count, is_first_row, rng):
    values = rng.integers(min_value, 999, (12, column_count))
    rows = make_labeled_rows(values)
    rows.insert(0 if is_first_row else len(rows), ["Yhteensä", *values.sum(axis=0)])
    table, _ = read_rows([["name", *"abc"[:column_count]], *rows])
    assert table["a"].to_list() == values[:, 0].tolist()


def test_total_row_of_a_workbook_is_skipped(rng):
    values = rng.uniform(1, 500, (20, 2))
    rows = [[2000 + index, *row] for index, row in enumerate(values)]
    with xlsxwriter.Workbook("a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for row_index, row in enumerate([["year", "a", "b"], *rows, ["合計", *values.sum(axis=0)]]):
            sheet.write_row(row_index, 0, row)
    assert cuvee.read_table("a.xlsx")["year"].to_list() == list(range(2000, 2020))


@pytest.mark.parametrize("table_name", TABLES_WITHOUT_A_TOTAL)
def test_data_row_is_not_detected_as_a_total(table_name):
    rows = TABLES_WITHOUT_A_TOTAL[table_name]
    header = ["name", *"xyz"][: len(rows[0])]
    table, _ = read_rows([header, *rows])
    assert table.rows() == list(map(tuple, rows))


def test_total_label_without_sums_produces_a_warning():
    _, messages = read_rows([["company", "sales"], ["Shell", 380], ["Eni", 130], ["Exxon", 410], ["Total", 280]])
    assert "Line 5 is labelled as a total" in messages


def test_small_random_tables_lose_no_row(rng):
    for _ in range(300):
        low = rng.choice([-5, 0])
        high = rng.choice([3, 10, 100])
        row_count = rng.integers(3, 9)
        values = rng.integers(low, high, (row_count, 3))
        table, _ = read_rows([["name", *"abc"], *make_labeled_rows(values)])
        assert len(table) == row_count, values


@pytest.mark.parametrize("is_first_row", [False, True])
@pytest.mark.parametrize(("sum_error", "expected_row_count"), [(0, 2000), (5000, 2001)])
def test_total_is_compared_with_the_sum_over_all_chunks(sum_error, expected_row_count, is_first_row, monkeypatch, rng):
    set_chunk_size(monkeypatch, 1500)
    save_size_model()
    values = rng.integers(1, 120, (2000, 1))
    rows = make_labeled_rows(values)
    rows.insert(0 if is_first_row else len(rows), ["합계", values.sum() + sum_error])

    output, messages = run_predict(write_rows([["name", "size"], *rows]))

    assert len(output) == expected_row_count
    assert ("skipped as a total" in messages) == (sum_error == 0)
