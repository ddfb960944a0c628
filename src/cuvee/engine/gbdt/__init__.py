"""Gradient boosting of oblivious trees, in which all nodes at one depth have the same split.

Bit d of a row's leaf index is 1 if the row's value is above the threshold of the split at depth d. Start at
`boosting.py`.
"""
