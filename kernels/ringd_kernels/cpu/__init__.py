"""The CPU backend, which runs the kernels on threads with Numba."""
