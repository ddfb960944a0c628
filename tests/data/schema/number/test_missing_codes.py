"""Detection of numbers that stand for a missing value, such as -9999."""

import numpy as np
import pytest

from cuvee.data.schema.number.missing_codes import find_missing_codes


@pytest.mark.parametrize(
    ("low", "high", "codes", "repeat_count"),
    [
        (0, 10, [-200], 200),
        (2, 1500, [-200], 100),
        (-50, 4000, [-9999], 5),
        (0, 10, [-9999], 1),
        (0, 500, [999], 30),
        (0, 40_000, [99_999], 30),
        (100, 900_000, [-1], 30),
        (-20, 40, [-9999, -8888, 999.9], 20),
        (0, 1, [12_345], 50),
    ],
)
def test_missing_codes_are_found(low, high, codes, repeat_count, rng):
    values = np.concatenate([rng.uniform(low, high, 1000).round(2), np.repeat(codes, repeat_count)])
    assert find_missing_codes(values) == codes


def test_missing_codes_are_found_among_few_distinct_values():
    assert find_missing_codes(np.repeat([1.0, 2, 3, 4, 5, 98, 99], 20)) == [98, 99]
    assert find_missing_codes(np.repeat([-9.0, 0, 1], 20)) == [-9]


@pytest.mark.parametrize("sample_index", range(5))
def test_ordinary_targets_have_no_missing_code(sample_index, seed):
    rng = np.random.default_rng(5 * seed + sample_index)
    amounts = rng.lognormal(6, 2, 2000).round()
    targets = {
        "zero-inflated": np.where(rng.random(2000) < 0.7, 0, rng.uniform(1000, 1100, 2000)),
        "capped": np.minimum(amounts, 9999),
        "floored": np.maximum(rng.normal(size=2000).round(2), -1),
        "heavy-tailed": np.repeat(rng.pareto(1, 1000).round(), 2),
        "counts": rng.poisson(2, 2000),
        "scale": rng.integers(-1, 10, 2000),
        "few values": rng.choice([1, 2, 5, 100], 2000),
        "constant": np.full(10, -9999),
    }
    assert [name for name, values in targets.items() if find_missing_codes(values.astype(float))] == []
