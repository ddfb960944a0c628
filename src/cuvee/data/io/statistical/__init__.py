"""The reader for SPSS, Stata and SAS files."""
