"""The entry point of `python -m cuvee`."""

from cuvee.cli.app import main

main()
