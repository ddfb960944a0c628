"""The reader for JSON and JSON Lines."""
