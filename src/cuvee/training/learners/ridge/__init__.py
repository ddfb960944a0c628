"""Ridge regression, on the inputs or on a frozen random hidden layer."""
