"""The reader for spreadsheet workbooks."""
