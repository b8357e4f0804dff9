"""SciPy's rules for FFTs, and the engine that a backend supplies."""
