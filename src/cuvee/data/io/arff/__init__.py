"""The reader for ARFF files."""
