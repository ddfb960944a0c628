"""The fitted members of an ensemble."""
