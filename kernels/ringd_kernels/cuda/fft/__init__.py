"""FFTs on a card: our own kernels for powers of two, and cuFFT for the rest."""
