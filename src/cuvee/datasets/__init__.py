"""The data that ships with Cuvee."""

from cuvee.datasets.wine import Dataset, load_wine_quality

__all__ = ["Dataset", "load_wine_quality"]
