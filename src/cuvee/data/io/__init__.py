"""File readers and writers. A reader returns typed columns where the format has types, and strings otherwise."""
