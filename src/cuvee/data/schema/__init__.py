"""Column types. They are inferred once from the training table, and every later table is coerced to them."""
