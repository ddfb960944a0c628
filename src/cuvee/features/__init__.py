"""Encoding a typed table as arrays: feature transformers, scaling, bins and category codes. Start at `encoder.py`."""
