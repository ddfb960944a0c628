"""Argument parsing and printing, with one module per command. Slow imports are deferred until a command runs."""
