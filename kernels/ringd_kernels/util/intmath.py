"""Integer arithmetic for dividing a count into pieces."""

from collections.abc import Iterator


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def spans(count: int, step: int) -> Iterator[slice]:
    """Split `range(count)` into slices of at most `step`."""
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
