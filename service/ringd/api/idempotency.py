"""`Idempotency-Key` on the routes that create a resource. A repeat gets the first response, and creates nothing."""

import hashlib
import json
import uuid
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Header, Request, Response
from pydantic import BaseModel
from starlette.types import Message

from ringd.store.idempotency import Key
from ringd_client.models.commands import MAX_KEY_LENGTH

from .codecs.negotiation import JSON
from .routing import location
from .state import state_of

KEY_HEADER = "Idempotency-Key"
KEY_DESCRIPTION = "For 24 hours, a repeat of a request with this key gets the first response, and changes nothing."
KeyDep = Annotated[
    str | None, Header(alias=KEY_HEADER, min_length=1, max_length=MAX_KEY_LENGTH, description=KEY_DESCRIPTION)
]

_THIS_SERVER = uuid.uuid4().hex


def key_for(path: str, name: str | None, spec: BaseModel) -> Key | None:
    """Return the key of a request that has one. Bodies that mean the same match, however their JSON is written."""
    if name is None:
        return None
    return Key.of(path, name, json.dumps(spec.model_dump(mode="json", exclude_defaults=True), sort_keys=True))


def until_restart(path: str) -> str:
    """Return a key scope that ends with this server.

    It is for resources that a restart loses, so that a repeat after a restart creates them again.
    """
    return f"{path} {_THIS_SERVER}"


class KeyedRequest(Request):
    """A request that hashes its body as it is read, for a key whose body is too large to keep."""

    def __init__(self, request: Request, name: str) -> None:
        self._name, self._digest = name, hashlib.sha256(request.scope["query_string"] + b"\n")

        async def receive() -> Message:
            message = await request.receive()
            self._digest.update(message.get("body", b""))
            return message

        super().__init__(request.scope, receive)

    def key(self) -> Key:
        """Return the request's key. Call it only after the whole body has been read."""
        return Key(until_restart(self.url.path), self._name, self._digest.digest())


async def reply_once(request: Request, key: Key | None, work: Callable[[], Awaitable[str]]) -> str:
    """Return the JSON that `work` returns, or that it returned for this key before."""
    keys = state_of(request).keys
    if not key:
        return await work()
    if kept := await keys.take(key):
        return kept.reply
    try:
        reply = await work()
        keys.keep(key, reply)
    finally:
        keys.release(key)
    return reply


async def create_once(
    request: Request, collection: str, key: Key | None, create: Callable[[], Awaitable[str]]
) -> Response:
    """Respond with 201 and the JSON that `create` returns, or that it returned for this key before.

    If the new resource survives a restart, `create` must store the key together with it.
    """
    body = await reply_once(request, key, create)
    return Response(body, 201, {"Location": location(request, f"{collection}/{json.loads(body)['id']}")}, JSON)
