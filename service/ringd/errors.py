"""Why the daemon refuses a request. Each kind has a status and a stable code, and its message is the detail."""

from ringd_kernels import errors as kernels


class StartupError(Exception):
    """The daemon cannot start until its user mends something."""


class Refusal(Exception):
    status = 500
    code = "internal"

    def __init__(self, detail: str, code: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code

    def anew(self) -> "Refusal":
        """A copy to raise. One that is kept and raised again would collect every request's traceback."""
        return type(self)(self.detail, self.code)


class Malformed(Refusal):
    status, code = 400, "malformed"


class Unauthorized(Refusal):
    status, code = 401, "unauthorized"


class Forbidden(Refusal):
    status, code = 403, "forbidden"


class NotFound(Refusal):
    status, code = 404, "not_found"


class Conflict(Refusal):
    status, code = 409, "wrong_state"


class TooLarge(Refusal):
    status, code = 413, "too_large"


class UnsupportedMedia(Refusal):
    status, code = 415, "unsupported_media_type"


class Invalid(Refusal):
    status, code = 422, "invalid"


class QueueFull(Refusal):
    status, code = 429, "queue_full"


class Unavailable(Refusal):
    status, code = 503, "unavailable"


class StorageFull(Refusal):
    status, code = 507, "storage_full"


EXPECTED = Refusal, kernels.KernelError, MemoryError


def as_refusal(error: BaseException) -> Refusal:
    """What a client is told of an error. One that is not `EXPECTED` is a bug."""
    match error:
        case Refusal():
            return error
        case kernels.BadInput():
            return Invalid(str(error))
        case kernels.TooLarge():
            return TooLarge(str(error))
        case kernels.Damaged():
            return Conflict(str(error), "resized")
        case kernels.OutOfMemory():
            return Unavailable(str(error), "out_of_memory")
        case MemoryError():
            return Unavailable("the host has no memory for this now", "out_of_memory")
        case kernels.DeviceFailed():
            return Unavailable(str(error), "device_failed")
    return Refusal("the daemon met a fault of its own; its log has the details")
