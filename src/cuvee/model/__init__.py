"""A fitted model: everything that prediction needs, and nothing that only training does."""
