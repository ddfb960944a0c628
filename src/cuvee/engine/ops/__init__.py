"""The network's operations, one per file, each with its forward pass directly above its backward pass.

docs/backpropagation.md derives the gradients. A delta is the gradient of the loss L with respect to a pre-activation
z. Shapes omit the padding to full vectors.
"""
