"""The reader's time compared with pandas's on small files, and its peak memory on ragged and empty lines.

    python benchmarks/reading.py DIRECTORY

The small files are the first rows of each table in DIRECTORY. The memory measurement needs Linux.
"""

import tempfile
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import build_argument_parser, read_memory_bytes, run_in_new_process, time_call

import cuvee

SMALL_ROW_COUNTS = (40, 300, 3000)
ROUND_COUNT = 15
LARGE_FILE_BYTE_COUNT = 40 * 10**6
LARGE_FILE_HEADER = "a,b,c,d,e,f,g,h,i,j\n"


def measure_time_ratio(path: Path) -> float:
    """Return Cuvee's shortest time to read `path` over pandas's, from alternating rounds."""
    rounds = [(time_call(cuvee.read_table, path), time_call(pd.read_csv, path)) for _ in range(ROUND_COUNT)]
    cuvee_seconds, pandas_seconds = np.min(rounds, axis=0)
    return float(cuvee_seconds / pandas_seconds)


def measure_small_files(directory: Path, small_path: Path) -> None:
    """Print `measure_time_ratio` for the first rows of each table in `directory`, written to `small_path`."""
    ratios = {row_count: {} for row_count in SMALL_ROW_COUNTS}
    for path in sorted(directory.glob("*.csv*")):
        table = pd.read_csv(path, dtype=str, keep_default_na=False, nrows=max(SMALL_ROW_COUNTS))
        for row_count in SMALL_ROW_COUNTS:
            table[:row_count].to_csv(small_path, index=False)
            ratios[row_count][path.name] = measure_time_ratio(small_path)
    results = pd.DataFrame(ratios)
    print(results.round(1).to_string())
    print(results.median().round(1).to_frame("median").T.to_string())


def measure_formatted_values(path: Path, row_count: int = 3000) -> None:
    """Print the time to parse dates and prices, which pandas leaves as strings, from a file written to `path`."""
    columns = {
        "dates": pd.date_range("2000-01-01", periods=row_count).strftime("%d/%m/%Y"),
        "prices": [f"${index * 1.37:,.2f}" for index in range(row_count)],
    }
    for name, values in columns.items():
        pd.DataFrame({"number": range(row_count), name: values}).to_csv(path, index=False)
        seconds = min(timeit.repeat(partial(cuvee.read_table, path), number=1, repeat=ROUND_COUNT))
        print(f"{name}: {seconds / row_count * 1e6:.1f} microseconds for each distinct value")


def measure_peak_bytes(path: Path, small_path: Path) -> int:
    """Return how far reading `path` raises the peak memory of a process that has read `small_path`."""
    warnings.simplefilter("ignore", cuvee.TableWarning)
    cuvee.read_table(small_path)
    initial_bytes = read_memory_bytes("VmHWM")
    cuvee.read_table(path)
    return read_memory_bytes("VmHWM") - initial_bytes


def make_ragged(lines: list[str]) -> list[str]:
    """Remove up to seven trailing fields from every third line."""
    return [line.rsplit(",", index % 8)[0] if index % 3 == 2 else line for index, line in enumerate(lines)]


def measure_irregular_files(path: Path, small_path: Path) -> None:
    """Print the reader's peak memory for large files of several irregular layouts, each written to `path`."""
    rng = np.random.default_rng(0)
    float_lines = [",".join(map(str, row)) for row in rng.normal(size=(5000, 10)).round(3)]
    digit_lines = [",".join(map(str, row)) for row in rng.integers(10, size=(5000, 10))]
    lines_by_layout = {
        "clean": float_lines,
        "a blank line after each row": [line + "\n" for line in float_lines],
        "nearly all blank": float_lines[:50] + [""] * 10**6,
        "nearly all separators": float_lines[:50] + ["," * 9] * 10**5,
        "a third short": make_ragged(float_lines),
        "a third short, of single digits": make_ragged(digit_lines),
    }
    for name, lines in lines_by_layout.items():
        block = "\n".join(lines) + "\n"
        with path.open("w") as file:
            file.write(LARGE_FILE_HEADER)
            file.writelines([block] * (LARGE_FILE_BYTE_COUNT // len(block)))
        peak_bytes = run_in_new_process(measure_peak_bytes, path, small_path)
        print(f"{name}: {peak_bytes / path.stat().st_size:.1f} times the file's size")


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    warnings.simplefilter("ignore", cuvee.TableWarning)
    with tempfile.TemporaryDirectory() as temporary_directory:
        small_path = Path(temporary_directory, "small.csv")
        measure_small_files(directory, small_path)
        measure_formatted_values(Path(temporary_directory, "formatted.csv"))
        measure_irregular_files(Path(temporary_directory, "large.csv"), small_path)


if __name__ == "__main__":
    main()
