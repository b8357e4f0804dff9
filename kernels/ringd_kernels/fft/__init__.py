"""SciPy's rules for FFTs, and the interface of a backend's FFT engine."""
