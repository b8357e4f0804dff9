"""The kernels for many empty boxes at once."""
