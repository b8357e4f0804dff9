"""The Python client of ringd. The wire format's models are in `ringd_client.models`."""

from ._client import AsyncClient, Client
from ._errors import (
    AccessDenied,
    APIError,
    Conflict,
    InvalidRequest,
    NotFound,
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
from ._proofs import verify
from ._scipy import ScipyBackend
from ._simulation import AsyncSimulation, Simulation, Stamped

__all__ = [
    "APIError",
    "AccessDenied",
    "AsyncClient",
    "AsyncEventStream",
    "AsyncSimulation",
    "Client",
    "Conflict",
    "Digests",
    "EventStream",
    "InvalidRequest",
    "NotFound",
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
    "verify",
]
