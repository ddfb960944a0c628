import pytest

from tests.support.reading import read_text


@pytest.mark.parametrize("prefix", ["x^2", "x\x01", "(µ/"])
def test_text_that_starts_like_a_compressed_stream_is_read_as_text(prefix):
    table = read_text(f"{prefix},y\n" + "".join(f"{prefix}{index},{index}\n" for index in range(100_000)))
    assert table.shape == (100_000, 2)
    assert table["y"].to_list() == list(range(100_000))
