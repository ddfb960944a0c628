"""The reader for delimited text: `blocks` normalizes it, `row_scanner` finds its rows, and `parser` splits them."""
