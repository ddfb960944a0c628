"""Detection of the header, column names, notes and totals in delimited text and worksheets."""
