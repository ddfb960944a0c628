"""The feature transformers, one in each module. `base.py` has the interface, and `registry.py` the default list."""
