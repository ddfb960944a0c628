"""Size limits on input and on models. docs/limits.md gives the reasons."""

from cuvee.errors import CuveeError

MAX_COLUMN_COUNT = 100_000
MAX_OUTPUT_COUNT = 5000  # classes or targets
MAX_LAYER_COUNT = 100
MAX_VALUE_LENGTH = 1 << 24  # of one field of a delimited file
MAX_LINE_LENGTH = 1 << 26
MAX_MAGNITUDE = 1e300
MAX_MODEL_BYTES = 2 * 10**9
_MAX_UNCHECKED_BYTES = 500 * 10**6  # up to this unpacked size, any compression ratio is accepted
_MAX_COMPRESSION_RATIO = 100


def check_column_count(count: int) -> None:
    """Raise CuveeError if `count` exceeds MAX_COLUMN_COUNT."""
    if count > MAX_COLUMN_COUNT:
        raise CuveeError(
            f"The table has more than {MAX_COLUMN_COUNT:,} columns, which is the limit."
            " Check that it has a line for each row, or drop some columns."
        )


def make_infinite_value_error(name: str) -> CuveeError:
    """Return the error for column `name`, which has a value beyond MAX_MAGNITUDE."""
    return CuveeError(f"Column {name!r} holds infinity or a number beyond 1e300. Make it finite, or leave it missing.")


def check_output_count(count: int, plural_noun: str) -> None:
    """Raise CuveeError if `count` exceeds MAX_OUTPUT_COUNT. `plural_noun` is "classes" or "targets"."""
    if count > MAX_OUTPUT_COUNT:
        raise CuveeError(
            f"There are {count:,} {plural_noun}, and the limit is {MAX_OUTPUT_COUNT:,}. Is the target an identifier?"
        )


def check_compression_ratio(packed_byte_count: int, unpacked_byte_count: int) -> None:
    """Raise CuveeError if a file expands so much that a small one could exhaust memory."""
    if unpacked_byte_count > max(_MAX_UNCHECKED_BYTES, _MAX_COMPRESSION_RATIO * packed_byte_count):
        raise CuveeError(
            f"The file unpacks to over {_MAX_UNCHECKED_BYTES // 10**6} MB and {_MAX_COMPRESSION_RATIO} times its size,"
            " which is the limit. If that size is expected, save the table as plain CSV."
        )


def check_model_size(byte_count: int) -> None:
    """Raise CuveeError if `byte_count` exceeds MAX_MODEL_BYTES."""
    if byte_count > MAX_MODEL_BYTES:
        raise CuveeError(
            f"The model takes {byte_count / 1e9:,.1f} GB, and the limit is {MAX_MODEL_BYTES // 10**9} GB."
            " Use narrower layers or fewer members."
        )
