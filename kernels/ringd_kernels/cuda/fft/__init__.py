"""FFTs on a GPU: our own kernels for powers of two, and cuFFT for other lengths."""
