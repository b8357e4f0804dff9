"""What the kernels' side refuses or suffers. Each message is fit to show to a user."""


class KernelError(Exception):
    """The base of them all."""


class BadInput(KernelError):
    """The request makes no sense, and nothing was changed."""


class Unknown(BadInput):
    """The request names a source that there is not."""


class TooLarge(KernelError):
    """More than the device could ever hold."""


class TooManyRuns(KernelError):
    """The actor's queue of unfinished runs is full."""


class OutOfMemory(KernelError):
    """More than the device can hold just now."""


class SharedFileChanged(KernelError):
    """A client has resized or removed a file that it shares with the daemon."""


class DeviceFailed(KernelError):
    """The device takes no more work."""


def in_bytes(count: float) -> str:
    """A size as people read it."""
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB"):
        if count < 1024 or unit == "TiB":
            break
        count /= 1024
    return f"{count:.4g} {unit}"
