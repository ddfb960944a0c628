import string

import numpy as np
import pandas as pd
import pytest

from cuvee.data.schema.inference import infer_table
from cuvee.training.duplicates import find_duplicates
from tests.support.commands import run_fit
from tests.support.text_samples import make_tokens

TABLES_OF_FIVE_COPIES = {
    "three floats": lambda rng: rng.normal(size=(200, 3)).repeat(5, axis=0),
    "one float": lambda rng: rng.normal(size=(200, 1)).repeat(5, axis=0),
    "row number and integers": lambda rng: np.c_[np.arange(1000), rng.integers(9, size=(200, 7)).repeat(5, axis=0)],
}


@pytest.mark.parametrize("table_type", TABLES_OF_FIVE_COPIES)
def test_copies_of_a_row_form_one_group(table_type):
    X = TABLES_OF_FIVE_COPIES[table_type](np.random.default_rng(0))

    group_codes = find_duplicates(infer_table(X)).group_codes

    assert len(np.unique(group_codes)) == 200
    np.testing.assert_array_equal(group_codes, group_codes[::5].repeat(5))


@pytest.mark.parametrize(("cardinality", "row_count"), [(2, 10_000), (10, 1000)])
def test_rows_that_are_equal_by_chance_are_not_duplicates(cardinality, row_count, rng):
    X = rng.integers(cardinality, size=(row_count, 3))

    assert len(np.unique(find_duplicates(infer_table(X)).group_codes)) == row_count


@pytest.mark.usefixtures("in_temporary_directory")
def test_duplicates_with_different_reference_codes_stay_in_one_split(rng, seed):
    table = pd.DataFrame(rng.normal(size=(600, 4)), columns=list("abcy")).iloc[np.arange(1800) // 3]
    references = make_tokens(rng, string.ascii_uppercase, length=8, row_count=1800)

    metrics, _ = run_fit(table.assign(ref=references), "--effort=fast", f"--seed={seed}")

    assert metrics["test"]["r2"] < 0.1
