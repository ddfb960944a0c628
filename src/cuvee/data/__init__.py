"""Tables in memory, their readers and writers, and their schemas."""
