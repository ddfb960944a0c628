"""The ensemble's multilayer perceptrons (MLPs), which the engine trains."""
