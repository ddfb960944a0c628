"""The text column type."""
