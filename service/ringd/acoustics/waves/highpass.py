"""The Butterworth high-pass filter that removes the mean pressure which a source pumps into a closed room."""

ORDER = 3  # order 2 only cancels a closed room's ramp
SETTLING_PERIODS = 2.4  # of the corner frequency

_HERTZ = 10.0  # which is 0.1 dB down at 20 Hz
_SHARE = 0.05  # of `max_frequency`, at most; a higher corner undershoots by more than the direct sound


def corner(max_frequency: float) -> float:
    """Return the filter's corner frequency in hertz."""
    return min(_HERTZ, _SHARE * max_frequency)
