"""What the routes share: strict reading of bounded input, and the dependencies that give them the server's state."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import cached_property
from typing import Annotated, Any, get_args, get_origin

from fastapi import APIRouter, Depends, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from starlette.requests import HTTPConnection
from starlette.routing import Match
from starlette.types import Scope

from ringd.batches.executor import MemoryReservation
from ringd.errors import Invalid, TooLarge
from ringd.simulations.handle import SimulationHandle
from ringd_kernels.errors import in_bytes

from .codecs.json_body import memory_for, parse_document
from .codecs.negotiation import JSON, require_content_type
from .codecs.npy import unless_stalled
from .state import ServerState, serving_state, state_of


async def read_body(request: Request, limit: int, kind: str, arrived: Callable[[bytes], None]) -> bytes:
    """Read a whole body, and pass each chunk to `arrived`.

    The body is rejected as soon as it is known to be over `limit`. `kind` names that limit in the error.
    """
    chunks, size = [], int(request.headers.get("content-length", 0))
    if size <= limit:
        size = 0
        async with unless_stalled(request) as progress:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > limit:
                    break
                progress()
                arrived(chunk)
                chunks.append(chunk)
    if size > limit:
        raise TooLarge(f"the body is over {in_bytes(limit)}, the limit for {kind}")
    return b"".join(chunks)


async def read_json(request: Request, reservation: MemoryReservation) -> Any:
    def arrived(chunk: bytes) -> None:
        reservation.add(memory_for(chunk), "its JSON")

    limits = state_of(request).limits
    return await parse_document(await read_body(request, limits.json_bytes, "JSON", arrived), limits.json_depth)


def location(request: Request, path: str) -> str:
    """Return a path as the client must write it, with the root path of a proxy before it."""
    return f"{request.scope.get('root_path', '')}{path}"


class _ParsedRequest(Request):
    """A request whose JSON is already read, for FastAPI to validate."""

    def __init__(self, request: Request, document: Any) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", JSON.encode())]
        super().__init__(request.scope, request.receive)
        self._document = document

    async def body(self) -> bytes:
        return b"parsed"

    async def json(self) -> Any:
        return self._document


class StrictRoute(APIRoute):
    """A route that rejects unknown and repeated query parameters, and reads its declared body with `read_json`."""

    @cached_property
    def _fixed_start(self) -> str:
        return self.path.partition("{")[0]

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """Reject most paths cheaply, since a request is offered to dozens of routes before its own."""
        return super().matches(scope) if self._fixed_start in scope["path"] else (Match.NONE, {})

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, repeats = super().get_route_handler(), dict(_query_parameters(self.dependant))
        for one in (self.openapi_extra or {}).get("parameters", ()):  # which the route reads itself
            if one["in"] == "query":
                repeats[one["name"]] = any(kind.get("type") == "array" for kind in one["schema"]["anyOf"])

        async def handle_strictly(request: Request) -> Response:
            for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
                if name not in repeats:
                    takes = ", ".join(sorted(repeats)) or "none"
                    raise Invalid(f"{name[:80]!r} is not a query parameter here; this route takes {takes}")
                if count > 1 and not repeats[name]:
                    raise Invalid(f"{name} takes one value; got {count}")
            if not self.body_field:
                return await handle(request)
            require_content_type(request, JSON)
            with MemoryReservation(state_of(request).batches) as reservation:
                return await handle(_ParsedRequest(request, await read_json(request, reservation)))

        async def handle_or_stop(request: Request) -> Response:
            try:
                return await handle_strictly(request)
            except asyncio.CancelledError:  # a request that shutdown cancels gets 503, so that it can be retried
                state_of(request).require_serving()
                raise

        return handle_or_stop


def _query_parameters(dependant: Dependant) -> Iterator[tuple[str, bool]]:
    """Yield the name of each query parameter, and whether it takes a list."""
    for parameter in dependant.query_params:
        kind = parameter.field_info.annotation
        yield parameter.alias, list in map(get_origin, (kind, *get_args(kind)))
    for dependency in dependant.dependencies:
        yield from _query_parameters(dependency)


def new_router(prefix: str, tag: str) -> APIRouter:
    """Create a router of strict routes.

    Declaring 4XX keeps FastAPI from documenting its own validation errors. The `openapi` module documents ours.
    """
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=StrictRoute,
        responses={"4XX": {}},
        generate_unique_id_function=lambda route: route.name,
    )


async def _state(connection: HTTPConnection) -> ServerState:
    return serving_state(connection)


StateDep = Annotated[ServerState, Depends(_state)]


async def _simulation(id: str, state: StateDep) -> SimulationHandle:
    return state.catalog.get(id)


SimulationDep = Annotated[SimulationHandle, Depends(_simulation)]


async def _reservation(state: StateDep) -> AsyncIterator[MemoryReservation]:
    with MemoryReservation(state.batches) as reservation:
        yield reservation


# A reservation of host memory, which is held until the response has been sent.
ReservationDep = Annotated[MemoryReservation, Depends(_reservation)]
