"""Generators of random table files, as bytes. Each `rng` is a `random.Random`."""

import gzip
import io
import json
import zipfile
from random import Random

import xlsxwriter

from tests.support.fuzzing.corpus import (
    ALL_FIELDS,
    FIELD_GROUPS,
    ISO_DATES,
    JSON_VALUES,
    PLAIN_NUMBERS,
    WORDS,
    maybe_corrupt_bytes,
)
from tests.support.samples import SHOPS

_MAX_JSON_DEPTH = 4
_JSON_KEYS = [*WORDS, "data", "columns", "schema", "0", "1", "", "\ud800"]
_ARFF_TOKENS = [*ALL_FIELDS, "'", "{", "}", "%", "'a\\'b'", "@data", "{0 1}"]
_ARFF_VALUES_BY_TYPE = {
    "real": PLAIN_NUMBERS[:9],
    "string": WORDS[:3],
    "{a,'b c'}": ["a", "'b c'"],
    "date": ISO_DATES[:2],
}


def generate_rows(rng):
    """Return up to two header rows, then rows whose columns each draw on a few values. Noise alters both."""
    column_pools = [rng.sample(rng.choice(FIELD_GROUPS), rng.randint(1, 4)) for _ in range(rng.randint(1, 6))]
    noise_probability = rng.choice([0, 0, 0.02, 0.3])
    row_count = rng.choice([0, 1, 2, 5, 30, 60])
    data_rows = [
        [rng.choice(ALL_FIELDS if rng.random() < noise_probability else pool) for pool in column_pools]
        for _ in range(row_count)
    ]
    name_pool = rng.choice([SHOPS.columns, WORDS, ALL_FIELDS])
    header = rng.sample(name_pool, len(column_pools))
    rows = [header] * rng.choice([0, 1, 1, 1, 2]) + data_rows
    return [row[: rng.randrange(7)] if rng.random() < noise_probability / 2 else row for row in rows]


def generate_delimited_file(rng):
    rows = generate_rows(rng)
    separator = rng.choice([",", ";", "\t", "|", " ", ", ", "::"])
    field_template = rng.choice(["{}", "{}", '"{}"'])
    line_ending = rng.choice(["\n", "\r\n", "\r"])
    encoding = rng.choice(["utf-8"] * 4 + ["utf-16", "cp1252"])
    text = line_ending.join(separator.join(map(field_template.format, row)) for row in rows)
    data = text.encode(encoding, "replace")
    if rng.random() < 0.05:
        data = gzip.compress(data, mtime=0)
    return maybe_corrupt_bytes(data, rng, 0.15)


def _generate_json_value(rng, depth=0):
    if depth >= _MAX_JSON_DEPTH or rng.random() < depth / _MAX_JSON_DEPTH:
        return rng.choice([*rng.choice(FIELD_GROUPS), *JSON_VALUES, float("nan"), float("inf"), 10**400])
    keys = rng.sample(_JSON_KEYS, rng.randrange(4))
    sibling_seed = rng.random()  # children from this seed are equal, so that they resemble a table's rows
    child_count = rng.randrange(5)
    children = [
        _generate_json_value(Random(sibling_seed) if rng.random() < 0.7 else rng, depth + 1) for _ in range(child_count)
    ]
    return children if rng.random() < 0.5 else dict(zip(keys, children, strict=False))


def generate_json_file(rng):
    line_count = rng.choice([1, 1, 1, 3])
    lines = [json.dumps(_generate_json_value(rng)) for _ in range(line_count)]
    return maybe_corrupt_bytes("\n".join(lines).encode(), rng, 0.15)


def generate_arff_file(rng):
    def draw_token(valid_tokens):
        return rng.choice(_ARFF_TOKENS if rng.random() < 0.02 else valid_tokens)

    attribute_types = rng.choices(list(_ARFF_VALUES_BY_TYPE), k=rng.randrange(5))
    lines = ["@relation r"]
    for attribute_type in attribute_types:
        lines.append(f"@attribute {draw_token(WORDS[:3])} {draw_token([attribute_type])}")
    lines.append(draw_token(["@data"]))
    for _ in range(rng.choice([0, 1, 3, 12])):
        values = [draw_token([*_ARFF_VALUES_BY_TYPE[attribute_type], "?"]) for attribute_type in attribute_types]
        entries = [f"{draw_token([index])} {value}" for index, value in enumerate(values) if rng.random() < 0.5]
        sparse_row = "{" + ",".join(entries) + "}"
        lines.append(sparse_row if rng.random() < 0.3 else ",".join(values))
    return maybe_corrupt_bytes("\n".join(lines).encode(), rng, 0.1)


def generate_workbook_file(rng, merged_column_count):
    """Return a workbook of one or two sheets, each with a merged range of 3 rows and `merged_column_count` columns."""
    file = io.BytesIO()
    options = {"strings_to_numbers": True, "nan_inf_to_errors": True, "in_memory": True}
    with xlsxwriter.Workbook(file, options) as workbook:
        for _ in range(rng.randint(1, 2)):
            sheet = workbook.add_worksheet()
            cell_format = workbook.add_format({"num_format": rng.choice(["0%", "General"])})
            for row_index, row in enumerate(generate_rows(rng)):
                sheet.write_row(row_index, 0, row, cell_format)
            first_row = rng.randrange(9)
            first_column = rng.randrange(5)
            sheet.merge_range(first_row, first_column, first_row + 2, first_column + merged_column_count - 1, "m")
            sheet.hidden = int(rng.random() < 0.2)
    return _corrupt_archive_members(file, rng)


def _corrupt_archive_members(file, rng):
    """Return a valid zip archive with the members of `file`, a few of which are corrupted."""
    output = io.BytesIO()
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(output, "w") as destination:
        for name in source.namelist():
            destination.writestr(name, maybe_corrupt_bytes(source.read(name), rng, 0.03))
    return output.getvalue()
