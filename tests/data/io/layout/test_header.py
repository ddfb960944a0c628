"""Header detection, on synthetic files in the layouts that survey tools and instruments write."""

import string
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

import cuvee
from tests.support.commands import run_fit, run_predict
from tests.support.file_formats import create_workbook, write_lines_to_sheet
from tests.support.reading import format_sensor_line, format_survey_line, read_lines, read_rows, read_text, write_rows

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


class Layout(NamedTuple):
    header: str
    format_line: Callable[[int], str]
    column_names: list[str]

    def make_data_lines(self, row_count):
        return [self.format_line(index) for index in range(row_count)]


def format_matrix_question_line(index):
    return f"{9000 + index},{['Yes', 'No'][index % 2]},{index % 5},{index % 3},{['North', 'South'][index // 3 % 2]}"


def format_checkbox_line(index):
    beans = "Beans" if index % 2 else ""
    kale = "" if index % 3 else "Kale"
    return f"{9000 + index},{beans},{kale},{['Yes', 'No'][index // 2 % 2]}"


def format_smoker_line(index):
    smoker = "non-smoker" if index % 2 else "smoker"
    return f"{20 + index % 50},{smoker}"


def format_lifestyle_line(index):
    smoker = "non-smoker" if index % 3 else "smoker"
    vegan = "non-vegan" if index % 5 else "vegan"
    return f"{'mf'[index % 2]},{smoker},{vegan}"


def make_sensor_layout(header):
    return Layout(header, format_sensor_line, ["depth", "salt", "oxygen"])


QUALTRICS_HEADER = (
    'Id,Q1,Q2\nResponse ID,Do you rent?,Where?\n"{""ImportId"":""id""}","{""ImportId"":""1""}","{""Im"":2}"'
)
LAYOUTS = {
    "response types": Layout("Who,Cycle?,Live?\n,Response,Response", format_survey_line, ["Who", "Cycle?", "Live?"]),
    "matrix question": Layout(
        "Who,Cook?,Grow?,,Region\n,Response,Beans,Kale,Response",
        format_matrix_question_line,
        ["Who", "Cook?", "Grow? Beans", "Grow? Kale", "Region"],
    ),
    "checkboxes": Layout(
        "Who,Grow?,,Cook?\n,Beans,Kale,Response", format_checkbox_line, ["Who", "Grow? Beans", "Grow? Kale", "Cook?"]
    ),
    "three header rows": Layout(QUALTRICS_HEADER, format_survey_line, ["Id", "Q1", "Q2"]),
    "grouped duplicate names": Layout(
        ",2019,,2020,\nsite,min,max,min,max",
        lambda index: f"s{index},{format_sensor_line(index)},4",
        ["site", "2019 min", "2019 max", "2020 min", "2020 max"],
    ),
    "name in the upper row": Layout(
        "depth,Water,,\n,salt,oxygen,heat",
        lambda index: f"{format_sensor_line(index)},4",
        ["depth", "salt", "oxygen", "heat"],
    ),
    "title with commas": make_sensor_layout("Taken by Ash, Birch, and Cedar\ndepth,salt,oxygen"),
    "title wider than the table": make_sensor_layout("Taken by Ash, Birch, Cedar, Elm, and Oak\ndepth,salt,oxygen"),
    "summary table above": make_sensor_layout("Look up\n\nsite,mean,most\nA,3,4\n\ndepth,salt,oxygen\nm,psu,ml"),
    "metadata rows": make_sensor_layout(
        "depth,salt,oxygen\nCode,S7,O2\nUnit,,\nRelease date,17-01-2024,17-01-2024\nNotes,,"
    ),
    "pandas index name": Layout(",a,a\n,x,y\nid,,", lambda index: f"r{format_sensor_line(index)}", ["id", "x", "y"]),
    "title above string columns": Layout(
        "A survey of pets, run by the club, in May\nname,pet,town",
        lambda index: f"P{format_survey_line(index)}",
        ["name", "pet", "town"],
    ),
    "comments": make_sensor_layout("# set up by hand, once, and left\n" * 5000 + "depth,salt,oxygen"),
    "settings": make_sensor_layout("".join(f"Gain {index},{index}\n" for index in range(60)) + "depth,salt,oxygen"),
    "comments and no header": Layout(
        "% a note\n" * 9 + "% on this, that, and the other, too",
        format_sensor_line,
        ["column_1", "column_2", "column_3"],
    ),
    "name that is also a value": Layout("age,smoker", format_smoker_line, ["age", "smoker"]),
    "names that are also values, without numbers": Layout(
        "sex,smoker,vegan", format_lifestyle_line, ["sex", "smoker", "vegan"]
    ),
}
WORKBOOK_LAYOUTS = [name for name in LAYOUTS if name not in ("comments and no header", "title above string columns")]


@pytest.mark.parametrize(
    ("text", "expected_names", "expected_row_count"),
    [
        ("1,?,red\n2,3.5,blue\n3,4.5,red", ["column_1", "column_2", "column_3"], 3),
        ('18.0   8\t"ford torino"\n15.0   ?\t"amc rebel"\n', ["column_1", "column_2", "column_3"], 2),
        ("a,b\nc,b\na,d\nc,d", ["column_1", "column_2"], 4),
        ("size,shade\nbig,red\nsmall,red", ["size", "shade"], 2),
        ("land,2019,2020\nPeru,3,8\nChad,5,1", ["land", "2019", "2020"], 2),
        (",a,a,a_2\n0,1,2,3\n1,4,5,6", ["column_1", "a", "a_3", "a_2"], 2),
        ('"a" "b"\n"r1" 1 2\n"r2" 3 4', ["row", "a", "b"], 2),
        ("^a$,*\n1,x\n2,y", ["^a$_", "column_2"], 2),
        ("1,\n2,\n3,\n4,late\n5,\n6,\n7,\n8,\n9,", ["column_1", "column_2"], 9),
        ("x\n1.5\n2.5", ["x"], 2),
    ],
)
def test_column_names_of_a_small_file(text, expected_names, expected_row_count):
    table = read_text(text)
    assert table.columns == expected_names
    assert len(table) == expected_row_count


@pytest.mark.parametrize("row_count", [40, 40_000])
@pytest.mark.parametrize("layout_name", LAYOUTS)
def test_layout_is_detected_in_csv(layout_name, row_count):
    layout = LAYOUTS[layout_name]
    data_lines = layout.make_data_lines(row_count)

    table = read_lines([layout.header, *data_lines])

    assert table.equals(read_lines([",".join(layout.column_names), *data_lines], header=1))
    assert table.columns == layout.column_names
    assert len(table) == row_count


@pytest.mark.parametrize("layout_name", WORKBOOK_LAYOUTS)
def test_layout_is_detected_in_a_workbook(layout_name):
    layout = LAYOUTS[layout_name]
    header_lines = layout.header.replace(", ", " ").split("\n")  # a sentence occupies one cell
    with create_workbook("a.xlsx") as workbook:
        write_lines_to_sheet(workbook.add_worksheet(), [*header_lines, *layout.make_data_lines(40)])

    table = cuvee.read_table("a.xlsx")

    assert table.columns == layout.column_names
    assert len(table) == 40


@pytest.mark.parametrize(
    "layout_name",
    ["response types", "matrix question", "three header rows", "grouped duplicate names", "summary table above"],
)
def test_predict_detects_the_layout_of_the_training_file(layout_name):
    layout = LAYOUTS[layout_name]
    for path, row_count in (("train.csv", 90), ("new.csv", 20)):
        Path(path).write_text("\n".join([layout.header, *layout.make_data_lines(row_count)]))
    run_fit("train.csv", "--effort=fast", target=layout.column_names[2])

    output, _ = run_predict("new.csv")

    assert list(output)[: len(layout.column_names)] == layout.column_names
    assert len(output) == 20


def test_caption_rows_below_an_explicit_header_are_skipped():
    table = read_lines([QUALTRICS_HEADER, *map(format_survey_line, range(15))], header=1)
    assert table.shape == (15, 3)
    assert table.row(0) == (9000, "Yes", "Town")


def test_explicit_header_may_follow_many_lines():
    table = read_lines([*["a,b"] * 900, "x,y,z", *map(format_sensor_line, range(9))], header=901)
    assert table.columns == ["x", "y", "z"]


@pytest.mark.parametrize(
    "prefix",
    ["Upper Marsh field station\nRead each morning and checked against the logger\n", "Rain at the Marsh\n", "# "],
)
def test_title_is_not_the_header_of_a_space_separated_file(prefix):
    data_lines = [f" 1990 {month:3} 18.5  {month}.25" for month in range(1, 13)]
    assert read_lines([prefix + "year mm tmax af", *data_lines]).columns == ["year", "mm", "tmax", "af"]


def test_first_rows_with_a_word_that_recurs_in_the_data_are_retained():
    later_lines = [f"{index}.5,{'absent' if index % 9 == 0 else index}" for index in range(60)]
    assert len(read_lines(["a,b", "absent,absent", "absent,absent", *later_lines])) == 62


def test_first_row_is_retained_when_entire_rows_recur():
    lines = ["Other,Other", "DOT,Transport", "POL,Police", "LIB,Libraries"] * 20
    assert len(read_lines(["code,name", *lines])) == 80
    assert len(read_lines(["code,name", "ZOO,Animals", *lines])) == 81


@pytest.mark.parametrize("first_line", ["9,Maybe,Town", ",Yes,Town", "unknown,No,Farm"])
def test_atypical_first_row_is_retained(first_line):
    assert len(read_lines(["Who,Cycle?,Live?", first_line, *map(format_survey_line, range(40))])) == 41


WORDS = ["the", "parcel", "came", "late", "and", "we", "called", "twice", "about", "it", "today"]


def make_sentence(rng):
    return " ".join(rng.choice(WORDS, rng.integers(4, 12)))


ROW_FACTORIES = {
    "label and text": lambda index, rng: ["junk" if index % 3 == 2 else "keep", make_sentence(rng)],
    "text and label": lambda index, rng: [make_sentence(rng), ["keep", "junk"][index % 2]],
    "unique first label": lambda index, rng: [f"topic_{string.ascii_lowercase[index % 26]}", make_sentence(rng)],
    "two texts": lambda index, rng: [make_sentence(rng), make_sentence(rng)],
    "codes": lambda index, rng: [f"AB-{100 + index}", f"user{index}@example.org"],
    "name and label": lambda index, rng: ["".join(rng.choice(list("abcdef"), 9)), ["red", "blue"][index % 2]],
    "starts with 0 and 1": lambda index, rng: [index, [1, 0, 0, 0][index % 4], make_sentence(rng)],
    "word among numbers": lambda index, rng: [index + 0.5 if index % 5 else "unknown", make_sentence(rng)],
    "no spaces": lambda index, rng: [["好评", "差评"][index % 2], "".join(rng.choice(list("包裹今天很晚才到"), 15))],
}


@pytest.mark.parametrize("row_count", [20, 200])
@pytest.mark.parametrize("row_type", ROW_FACTORIES)
def test_headerless_file_retains_its_first_row(row_type, row_count, rng):
    rows = [ROW_FACTORIES[row_type](index, rng) for index in range(row_count)]
    table, _ = read_rows(rows, "\t")
    assert len(table) == row_count
    assert table.columns[:2] == ["column_1", "column_2"]

    names = ["first", "second", "third"][: len(rows[0])]
    table_with_header, _ = read_rows([names, *rows], "\t")
    assert table_with_header.equals(table.rename(dict(zip(table.columns, names, strict=True))))


@pytest.mark.parametrize("names", [["text", "junk"], ["What went wrong with it?", "label"], ["Q1", "Q2"]])
def test_header_that_resembles_data_is_detected(names, rng):
    rows = [ROW_FACTORIES["text and label"](index, rng) for index in range(40)]
    table, _ = read_rows([names, *rows], "\t")
    assert table.columns == names


@pytest.mark.parametrize("row_count", [1, 2, 30])
def test_predict_retains_the_first_row_of_a_headerless_batch(row_count, rng, seed):
    labels = ["keep", "junk"] * 60
    rows = [[label, f"{make_sentence(rng)} {label}"] for label in labels]
    run_fit(write_rows(rows, "\t"), "--effort=fast", f"--seed={seed}", target="column_1")
    output, _ = run_predict(write_rows(rows[:row_count], "\t"))
    assert output["prediction"].tolist() == labels[:row_count]
