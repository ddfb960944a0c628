"""The date column type."""
