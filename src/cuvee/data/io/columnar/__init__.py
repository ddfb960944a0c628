"""The reader for Parquet and Arrow IPC files."""
