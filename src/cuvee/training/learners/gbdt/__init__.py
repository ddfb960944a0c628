"""Gradient-boosted oblivious decision trees (GBDT)."""
