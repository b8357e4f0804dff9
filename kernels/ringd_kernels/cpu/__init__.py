"""The CPU backend: Numba threads that stand in for a card."""
