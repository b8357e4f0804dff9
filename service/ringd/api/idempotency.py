"""`Idempotency-Key` on the routes that create something: a repeat gets the first answer, and creates nothing."""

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

KeyDep = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=MAX_KEY_LENGTH,
        description="For 24 hours, a repeat of the request with this key gets the first answer, and changes nothing.",
    ),
]

_THIS_SERVER = uuid.uuid4().hex


def key_for(path: str, name: str | None, spec: BaseModel) -> Key | None:
    """Two bodies are the same if they mean the same, however they are spelled."""
    if name is None:
        return None
    return Key.of(path, name, json.dumps(spec.model_dump(mode="json", exclude_defaults=True), sort_keys=True))


def fleeting(path: str) -> str:
    """The scope for keys to what a restart takes with it, so that a repeat then makes it anew."""
    return f"{path} {_THIS_SERVER}"


class KeyedRequest(Request):
    """A request with a key, whose body is too large to keep: it is digested as it is read."""

    def __init__(self, request: Request, name: str) -> None:
        self._name, self._digest = name, hashlib.sha256(request.scope["query_string"] + b"\n")

        async def receive() -> Message:
            message = await request.receive()
            self._digest.update(message.get("body", b""))
            return message

        super().__init__(request.scope, receive)

    def key(self) -> Key:
        """Once all of the body has been read."""
        return Key(fleeting(self.url.path), self._name, self._digest.digest())


async def create_once(
    request: Request, collection: str, key: Key | None, create: Callable[[], Awaitable[str]]
) -> Response:
    """Answer 201 with the JSON that `create` gives, or gave before. If what it made lasts, it has kept the key."""
    keys = state_of(request).keys
    if not key:
        answer = await create()
    elif kept := await keys.take(key):
        answer = kept.answer
    else:
        try:
            answer = await create()
            keys.keep(key, answer)
        finally:
            keys.release(key)
    return Response(answer, 201, {"Location": location(request, f"{collection}/{json.loads(answer)['id']}")}, JSON)
