"""The CUDA backend, and the only package that imports CuPy."""
