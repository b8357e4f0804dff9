"""The errors that the daemon reports. Each `ApiError` has an HTTP status, a stable code and a detail for people."""

from ringd_kernels import errors as kernels


class StartupError(Exception):
    """The daemon cannot start until its user fixes something."""


class ApiError(Exception):
    status = 500
    code = "internal"

    def __init__(self, detail: str, code: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code

    def anew(self) -> "ApiError":
        """Return a copy to raise. A stored error that is raised again would collect every request's traceback."""
        return type(self)(self.detail, self.code)


class Malformed(ApiError):
    status, code = 400, "malformed"


class Unauthorized(ApiError):
    status, code = 401, "unauthorized"


class Forbidden(ApiError):
    status, code = 403, "forbidden"


class NotFound(ApiError):
    status, code = 404, "not_found"


class Conflict(ApiError):
    status, code = 409, "wrong_state"


class TooLarge(ApiError):
    status, code = 413, "too_large"


class UnsupportedMedia(ApiError):
    status, code = 415, "unsupported_media_type"


class Invalid(ApiError):
    status, code = 422, "invalid"


class QueueFull(ApiError):
    status, code = 429, "queue_full"


class Unavailable(ApiError):
    status, code = 503, "unavailable"


class StorageFull(ApiError):
    status, code = 507, "storage_full"


def stopping() -> Unavailable:
    """Return the error that a request gets while the daemon shuts down."""
    return Unavailable("the daemon is stopping", "stopping")


EXPECTED = ApiError, kernels.KernelError, MemoryError


def as_api_error(error: BaseException) -> ApiError:
    """Convert any exception to the error that a client sees. One that is not `EXPECTED` is a bug, and becomes 500."""
    match error:
        case ApiError():
            return error
        case kernels.BadInput():
            return Invalid(str(error))
        case kernels.TooLarge():
            return TooLarge(str(error))
        case kernels.TooManyRuns():
            return QueueFull(str(error))
        case kernels.SharedFileChanged():
            return Conflict(str(error), "resized")
        case kernels.OutOfMemory():
            return Unavailable(str(error), "out_of_memory")
        case MemoryError():
            return Unavailable("the host has no memory for this now", "out_of_memory")
        case kernels.DeviceFailed():
            return Unavailable(str(error), "device_failed")
    return ApiError("the daemon had an internal error; its log has the details")
