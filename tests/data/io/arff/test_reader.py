import polars as pl
import pytest

import cuvee
from cuvee import CuveeError, read_table
from tests.support.commands import run_fit, run_predict
from tests.support.file_formats import write_arff
from tests.support.reading import read_text, read_with_warnings

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


def test_strings_dates_and_sparse_rows_are_read():
    header = '@relation r\n@attribute "a b" string\n@attribute n {0,1}\n@attribute x real\n@attribute d date\n@data\n'
    table = read_text(header + "'it\\'s, 5%',1,2,2024-01-31 % a remark\n{0 '?', 2 1.5}\r\n\n?\t1\t?\t?\n")
    assert table.drop("d").rows() == [("it's, 5%", "1", 2), ("?", "0", 1.5), (None, "1", None)]
    assert table.dtypes[1:] == [pl.Categorical, pl.Float64, pl.Date]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@relation r\n@attribute a real\n@data\n1\n1,2\n", "Line 5 has 2 values"),
        ("@relation r\n@attribute a real\n@data\n1\nx\n", "Line 5 has 'x'"),
        ("@relation r\n@attribute a relational\n", "'relational'"),
    ],
)
def test_invalid_file_is_rejected_with_the_reason(text, message):
    with pytest.raises(CuveeError, match=message):
        read_text(text)


@pytest.mark.parametrize("lines", [["1,p,{5}", "2,q"], ["{0 1}, {5}", "{0 2, 1 q}"]], ids=["dense", "sparse"])
def test_instance_weights_become_a_column(lines):
    table, messages = read_with_warnings(write_arff(["x numeric", "y {p,q}"], lines))
    assert table.rows() == [(1, "p", 5), (2, "q", 1)]
    assert "'instance_weight'" in messages


def test_negative_instance_weight_is_rejected():
    with pytest.raises(CuveeError, match="Line 5 has the instance weight '-1'"):
        read_table(write_arff(["x numeric", "y {p,q}"], ["1,p,{-1}"]))


def test_instance_weights_are_sample_weights_in_fit(rng, seed):
    targets_and_weights = ["0.5", "10.5,{9}"] * 200  # the weighted mean is 9.5, and the unweighted mean is 5.5
    path = write_arff(["x numeric", "y numeric"], [f"{rng.normal():.3f},{suffix}" for suffix in targets_and_weights])

    run_fit(path, "--effort=fast", "--task=regression", f"--seed={seed}")

    assert list(cuvee.load("m").feature_names_in_) == ["x"]
    output, _ = run_predict(path)
    assert output.prediction.mean() == pytest.approx(9.5, abs=0.5)


def test_missing_option_applies_to_a_nominal_target():
    lines = [f"{index}.5,{('p', 'q', 'none')[index % 3]}" for index in range(90)]
    path = write_arff(["x numeric", "y {p,q,none}"], lines)
    model = cuvee.fit(path, "y", missing="none", effort="fast", cv=2).model
    assert list(model.classes_) == ["p", "q"]
