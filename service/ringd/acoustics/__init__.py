"""Signal processing, from a recording to an impulse response and its figures."""
