"""The numerical engine: gradients and parameter updates from arrays. Start at `step.py`.

All compiled code is in this package, which does not depend on tables or column types.
"""
