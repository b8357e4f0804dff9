"""The errors that this package raises. Each message is written to be shown to a user."""


class KernelError(Exception):
    """The base class of these errors."""


class BadInput(KernelError):
    """The request is invalid, and nothing was changed."""


class Unknown(BadInput):
    """The request names a source that does not exist."""


class WalledIn(BadInput):
    """Walls separate a position from all the cells around it."""


class TooLarge(KernelError):
    """The request needs more than the device could ever hold."""


class TooManyRuns(KernelError):
    """The actor's queue of unfinished runs is full."""


class OutOfMemory(KernelError):
    """The request needs more memory than is free now."""


class SharedFileChanged(KernelError):
    """A client has resized or removed a file that it shares with the daemon."""


class DeviceFailed(KernelError):
    """The device cannot run the work."""


def in_bytes(count: float) -> str:
    """Format a number of bytes with a binary unit, such as "1.5 GiB"."""
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB"):
        if count < 1024 or unit == "TiB":
            break
        count /= 1024
    return f"{count:.4g} {unit}"
