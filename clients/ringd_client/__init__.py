"""The Python client of ringd. The wire format's models are in `ringd_client.models`."""

from ._buffer import AsyncBuffer, Buffer
from ._call import Written
from ._client import AsyncClient, Client
from ._errors import (
    AccessDenied,
    APIError,
    Conflict,
    InvalidRequest,
    NotFound,
    NotMappable,
    ProtocolError,
    RingdError,
    Timeout,
    TooLarge,
    TransportError,
    Unavailable,
)
from ._events import AsyncEventStream, EventStream
from ._fft import Transformed
from ._hashing import Digests, Tree, TwigTops
from ._jobs import AsyncJob, Job
from ._live import AsyncLiveStream, LiveStream
from ._proofs import verify, verify_consistency
from ._scipy import ScipyBackend
from ._simulation import AsyncSimulation, Simulation, Stamped

__all__ = [
    "APIError",
    "AccessDenied",
    "AsyncBuffer",
    "AsyncClient",
    "AsyncEventStream",
    "AsyncJob",
    "AsyncLiveStream",
    "AsyncSimulation",
    "Buffer",
    "Client",
    "Conflict",
    "Digests",
    "EventStream",
    "InvalidRequest",
    "Job",
    "LiveStream",
    "NotFound",
    "NotMappable",
    "ProtocolError",
    "RingdError",
    "ScipyBackend",
    "Simulation",
    "Stamped",
    "Timeout",
    "TooLarge",
    "Transformed",
    "TransportError",
    "Tree",
    "TwigTops",
    "Unavailable",
    "Written",
    "verify",
    "verify_consistency",
]
