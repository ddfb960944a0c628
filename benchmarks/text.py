"""The cost of text: a column of random words on the classic tables, and a fit on a million rows. Linux only.

python benchmarks/text.py noise DIRECTORY
python benchmarks/text.py scale [--rows 1000000]
"""

import string
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from harness import build_argument_parser, compute_geometric_mean, get_estimator_class, read_memory_bytes, time_call
from protocol import Table, compute_rmse, load_tables

import cuvee

VOCABULARY_SIZE = 30_000
PREDICTIVE_WORD_FRACTION = 0.1
BLOCK_ROW_COUNT = 10_000
NOISE_WORD_COUNT = 12
SCALE_WORD_COUNT = 29  # about 200 characters
TEST_ROW_COUNT = 100_000
WARM_UP_ROW_COUNT = 2000


def generate_texts(row_count: int, word_count: int, seed: int) -> tuple[list[str], np.ndarray]:
    """Generate texts of `word_count` synthetic words with Zipf frequencies, and each text's sum of word effects."""
    vocabulary_rng = np.random.default_rng(0)  # the words and their effects are the same for every seed
    letters = list(string.ascii_lowercase)
    lengths = vocabulary_rng.integers(3, 10, VOCABULARY_SIZE)
    words = np.array(["".join(vocabulary_rng.choice(letters, length)) for length in lengths], object)
    effects = vocabulary_rng.normal(size=VOCABULARY_SIZE)
    effects *= vocabulary_rng.random(VOCABULARY_SIZE) < PREDICTIVE_WORD_FRACTION
    frequencies = 1 / np.arange(5, VOCABULARY_SIZE + 5)
    probabilities = frequencies / frequencies.sum()

    rng = np.random.default_rng(seed)
    texts = []
    effect_sums = []
    for start in range(0, row_count, BLOCK_ROW_COUNT):
        block_shape = (min(BLOCK_ROW_COUNT, row_count - start), word_count)
        word_indices = rng.choice(VOCABULARY_SIZE, block_shape, p=probabilities)
        texts += [" ".join(row) for row in words[word_indices].tolist()]
        effect_sums.append(effects[word_indices].sum(axis=1))
    return texts, np.concatenate(effect_sums)


def measure_error(table: Table, training_indices: np.ndarray, test_indices: np.ndarray) -> float:
    with warnings.catch_warnings(action="ignore"):
        model = get_estimator_class(table.task)(random_state=0).fit(*table.take_rows(training_indices))
        return table.compute_error(model, test_indices)


def measure_noise(directory: Path) -> None:
    """Print each table's error with a column of random words, relative to its error without, on the same split."""
    ratios = {}
    for seed, table in enumerate(load_tables(directory)):
        texts, _ = generate_texts(len(table.y), NOISE_WORD_COUNT, seed)
        noisy_table = replace(table, X=table.X.assign(words=texts))
        split = next(table.generate_splits())
        clean_error = measure_error(table, *split)
        ratios[table.name] = measure_error(noisy_table, *split) / clean_error
    results = pd.Series(ratios)
    print(results.round(4).to_string(), f"geometric mean {compute_geometric_mean(results):.4f}", sep="\n")


def generate_table(row_count: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Generate a text column, a numeric column, and a target that is the sum of their effects and unit noise."""
    texts, effect_sums = generate_texts(row_count, SCALE_WORD_COUNT, seed)
    x, noise = np.random.default_rng(seed).normal(size=(2, row_count))
    return pd.DataFrame({"text": texts, "x": x}), effect_sums + x + noise


def measure_scale(row_count: int) -> None:
    """Print the time, the peak memory and the test error of a fit on `row_count` rows of text."""
    X, y = generate_table(row_count, seed=1)
    X_test, y_test = generate_table(TEST_ROW_COUNT, seed=2)
    cuvee.CuveeRegressor("fast").fit(X[:WARM_UP_ROW_COUNT], y[:WARM_UP_ROW_COUNT])  # loads the kernels
    model = cuvee.CuveeRegressor(random_state=0)
    fit_seconds = time_call(model.fit, X, y)
    start_time = time.perf_counter()
    y_pred = model.predict(X_test)
    row_microseconds = 1e6 * (time.perf_counter() - start_time) / TEST_ROW_COUNT
    print(
        f"{row_count:,} rows of {X.text.str.len().mean():.0f} characters: fit {fit_seconds:.0f} s,"
        f" predict {row_microseconds:.0f} microseconds a row, peak {read_memory_bytes('VmHWM') / 1e9:.2f} GB,"
        f" RMSE {compute_rmse(y_test, y_pred):.3f} (noise 1, deviation {y_test.std():.2f})"
    )


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("part", choices=("noise", "scale"))
    parser.add_argument("directory", type=Path, nargs="?")
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    if options.part == "scale":
        measure_scale(options.rows)
    elif options.directory is None:
        parser.error("noise requires a directory")
    else:
        measure_noise(options.directory)


if __name__ == "__main__":
    main()
