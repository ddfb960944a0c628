"""Run one fuzzer at consecutive seeds, and print the first seed of each distinct failure."""

import argparse
import itertools
import resource
import sys
import time
import traceback
import warnings
from pathlib import Path

from tests.support.fuzzing import fuzz_arff, fuzz_json, fuzz_loader, fuzz_reader, fuzz_workbook

FUZZERS = {
    "reader": fuzz_reader,
    "json": fuzz_json,
    "arff": fuzz_arff,
    "workbook": fuzz_workbook,
    "loader": fuzz_loader,
}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.support.fuzzing", description=__doc__)
    parser.add_argument("fuzzer", choices=FUZZERS)
    parser.add_argument("seconds", type=float)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    return parser.parse_args()


def format_signature(error):
    """Return the type of `error`, after the innermost line of its traceback that is not in a third-party library."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename]
    return f"{Path(frames[-1].filename).name}:{frames[-1].lineno} {type(error).__name__}"


def run_fuzzer(fuzz, duration_seconds, first_seed):
    """Call `fuzz` for `duration_seconds`, print a summary, and return the number of distinct failures."""
    fuzz(0)  # warm-up: the loader's fuzzer fits its models on the first call
    deadline = time.monotonic() + duration_seconds
    signatures = set()
    accepted_count = 0
    max_seconds = 0.0
    for seed in itertools.count(first_seed):
        start_time = time.monotonic()
        if start_time > deadline:
            break
        try:
            accepted_count += fuzz(seed)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a Rust panic does not derive from Exception
            signature = format_signature(error)
            if signature not in signatures:
                signatures.add(signature)
                print(f"seed {seed}, {signature}: {str(error)[:150]!a}", flush=True)
        max_seconds = max(max_seconds, time.monotonic() - start_time)
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(
        f"{seed - first_seed:,} files, {accepted_count:,} accepted, {len(signatures)} distinct failures."
        f" Slowest {max_seconds:.1f} s, peak {peak_megabytes:.0f} MB."
    )
    return len(signatures)


if __name__ == "__main__":
    arguments = parse_arguments()
    warnings.simplefilter("ignore")
    failure_count = run_fuzzer(FUZZERS[arguments.fuzzer], arguments.seconds, arguments.first_seed)
    sys.exit(1 if failure_count else 0)
