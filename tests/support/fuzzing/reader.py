"""The fuzzers of the table reader. A file that is accepted must also be summarized, written and coerced."""

import io
import json
from contextlib import suppress
from random import Random
from unittest import mock

import polars as pl

from cuvee import CuveeError
from cuvee.data.io.delimited import blocks
from cuvee.data.io.options import ReadOptions
from cuvee.data.io.reader import read_file
from cuvee.data.io.writer import OutputChunk, encode_delimited
from cuvee.data.schema.category import CategoryType
from cuvee.data.schema.context import ParseContext
from cuvee.data.schema.date.date_type import DateType
from cuvee.data.schema.number.number_type import NumberType
from cuvee.data.schema.schema import coerce_columns
from cuvee.data.schema.summary import summarize_table
from tests.support.fuzzing.table_files import (
    generate_arff_file,
    generate_delimited_file,
    generate_json_file,
    generate_workbook_file,
)
from tests.support.samples import SHOPS

_COLUMN_TYPES = [
    NumberType(),
    NumberType("%", ",", typical_magnitude=50),
    NumberType("kg"),
    NumberType(None, typical_magnitude=0.5),
    DateType(),
    DateType("mdy", "Europe/Paris"),
    CategoryType(["1", "007", "true", "NA", "2024-01-02", "18:30", "9" * 19]),
]
_OPTION_VALUES = {
    "separator": [",", "space", "\u00e9", "ab"],
    "decimal": [",", "."],
    "header": [0, 1, 3],
    "date_order": ["dmy", "mdy"],
    "encoding": ["utf-8", "utf-16", "hex", "idna"],
    "missing": [["1"], ["a", "1e999"]],
    "categorical": [["column_1"], ["x"]],
    "known_column_types": [dict.fromkeys(SHOPS.columns, "number")],
    "is_verbatim": [True],
}


def fuzz_reader(seed):
    rng = Random(seed)
    return _try_read(generate_delimited_file(rng), rng, option_probability=0.1)


def fuzz_json(seed):
    rng = Random(seed)
    return _try_read(generate_json_file(rng), rng, option_probability=0.02)


def fuzz_arff(seed):
    rng = Random(seed)
    return _try_read(generate_arff_file(rng), rng, option_probability=0.02)


def fuzz_workbook(seed):
    rng = Random(seed)
    return _try_read(generate_workbook_file(rng, merged_column_count=1 + seed % 2), rng, option_probability=0.03)


def _try_read(data, rng, option_probability):
    """Read `data`, setting each option with `option_probability`, and return whether it was accepted."""
    options = ReadOptions(
        **{name: rng.choice(values) for name, values in _OPTION_VALUES.items() if rng.random() < option_probability}
    )
    block_character_count = rng.choice([blocks.BLOCK_CHARACTER_COUNT, 1, 40])
    try:
        with mock.patch.object(blocks, "BLOCK_CHARACTER_COUNT", block_character_count):
            result = read_file(io.BytesIO(data), options)
            _check_summary(result, options)
    except CuveeError:
        return False
    assert b"".join(encode_delimited([OutputChunk(result.dataframe)]))
    _check_coercion(result.raw_table, options, rng)
    return True


def _check_summary(result, options):
    if pl.Object in result.dataframe.dtypes:  # only `predict` reads a workbook's cells as objects
        return
    serialized_summary = json.dumps(summarize_table(result, options))
    assert json.loads(serialized_summary)["rows"] == len(result.dataframe)


def _check_coercion(raw_table, options, rng):
    """Coerce each column to a random column type, as a model would at prediction."""
    for index, name in enumerate(raw_table.column_names):
        column_type = rng.choice(_COLUMN_TYPES)
        with suppress(CuveeError):
            context = ParseContext(raw_table.source_info, str, options)
            columns = coerce_columns({name: column_type}, {name: raw_table.get_column(index)}, context)
            assert len(columns[name]) == raw_table.row_count
