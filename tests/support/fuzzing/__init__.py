"""Fuzzers for the table reader and the model loader, which may raise nothing but CuveeError.

    python -m tests.support.fuzzing reader|json|arff|workbook|loader SECONDS [FIRST_SEED]

Each fuzzer takes a seed, generates one file, and returns whether Cuvee accepted it. The tests run the first few seeds.
"""

from tests.support.fuzzing.loader import fuzz_loader
from tests.support.fuzzing.reader import fuzz_arff, fuzz_json, fuzz_reader, fuzz_workbook

__all__ = ["fuzz_arff", "fuzz_json", "fuzz_loader", "fuzz_reader", "fuzz_workbook"]
