"""The edge-case values that the fuzzers draw from, and the corruption of bytes."""

import itertools

# fmt: off
PLAIN_NUMBERS = [
    "1", "-2", "007", "3.5", "1.234", "1e5", "1e999", "-inf", "nan", ".5", "5.", "+7", "9" * 19, "9" * 400, "1_0",
]
FORMATTED_NUMBERS = [
    "1,5", "1,234", "1.234,5", "1 234", "1'234.5", "(3)", "4-", "$ -", "5%", "€2", "5 kg", "6 lb", ",", "1,,2", "1e",
    "\u0663", "\u00b2",
]
ISO_DATES = [
    "2024-01-02", "2024-02-30", "0000-01-01", "9999-12-31 23:59:59-12:00", "0001-01-01T00:00+14",
    "2024-01-02T03:04:05.678",
]
LOCALIZED_DATES = [
    "01/02/2024", "13/1/24", "1/13/24", "1.2.2024", "March 2024", "2024-03", "25 Mar 2024", "Sept 31st, 2024",
    "mar-mar",
]
TIMES = ["18:30", "6:30 pm", "24:00", "18.30.00", "0:0", "23:59:59,9999999"]
BOOLEANS_AND_MISSING_MARKERS = ["true", "FALSE", "yes", "None", "NA", "?", "-", "", " ", "#DIV/0!"]
WORDS = [
    "a", "Köln", "Total", "# note", "two words here", "=1+1", "^a$", "*", "index", "column_1", "x", "x_2", "\u6f22",
    "sep=;",
]
SPECIAL_CHARACTERS = [
    '"', '""', '"a,b"', '"a\nb"', '5"', "\r", "\0", "\ufeff", "\ufffe", "\x1a", "\t", ";", "|", "\\", "\u2028", "\x85",
]
QUALIFIED_NUMBERS_AND_COMPACT_DATES = [
    "<0.5", "> 9", "<", "<<1", "4*", "*", "10\u00b3", "7[1]", "20240131:2400", "31DEC9999:24:00", "1JAN00",
    "2024013124",
]

# Values of every JSON type, with the names and the tagged objects that occur in a model file's header.
JSON_VALUES = [
    0, -1, 1, 3, 10**6, 10**12, 10**30, 2.5, 1e308, "", "area", "kind", "softmax", "category", "hour", None, [], [1],
    {}, True, {"float": "nan"}, {"tuple": [10**9]}, {"dict": [[[], 1]]}, [10**5] * 3, "M8", "U9", "\ud800", ["a", "a"],
]
# fmt: on

FIELD_GROUPS = [
    PLAIN_NUMBERS,
    FORMATTED_NUMBERS,
    ISO_DATES,
    LOCALIZED_DATES,
    TIMES,
    BOOLEANS_AND_MISSING_MARKERS,
    WORDS,
    SPECIAL_CHARACTERS,
    QUALIFIED_NUMBERS_AND_COMPACT_DATES,
]
ALL_FIELDS = list(itertools.chain(*FIELD_GROUPS))


def corrupt_bytes(data, rng):
    """Return `data` after one to four random insertions, deletions, replacements or truncations."""
    buffer = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(buffer) + 1)
        inserted_bytes = rng.randbytes(rng.choice([0, 1, 1, 8]))
        deleted_count = rng.choice([0, 1, 1, 8, len(buffer)])
        buffer[start : start + deleted_count] = inserted_bytes
    return bytes(buffer)


def maybe_corrupt_bytes(data, rng, probability):
    return corrupt_bytes(data, rng) if rng.random() < probability else data
