"""The HTML report: its sections, plots and formatting."""
