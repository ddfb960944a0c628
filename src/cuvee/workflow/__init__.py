"""What the commands and `cuvee.fit` do: task inference, the test split, the refit, prediction and output files."""
