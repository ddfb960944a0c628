"""Infrastructure for the kernels: vector types, memory access, compilation and thread synchronization."""
