"""The FDTD actor on the CPU."""
