"""General utilities that do not depend on tables or models."""
