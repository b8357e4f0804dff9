"""Idempotency keys, and the first reply to each."""

import asyncio
import hashlib
import time
from typing import NamedTuple

from ringd.errors import Invalid

from .database import Database, Statement

LIFETIME = 24 * 3600  # seconds
_AT_ONCE = 2000  # keys that are removed in one commit, which takes some milliseconds
_ANY_OF_SCOPE = "SELECT 1 FROM keys WHERE scope = ? LIMIT 1"


class Key(NamedTuple):
    scope: str  # a path, or for a command its simulation's id
    name: str  # the user's
    digest: bytes  # of the request

    @classmethod
    def of(cls, scope: str, name: str, *request: str | bytes | bytearray) -> "Key":
        digest = hashlib.sha256()
        for part in request:
            digest.update(part.encode() if isinstance(part, str) else part)
        return cls(scope, name, digest.digest())


class Kept(NamedTuple):
    digest: bytes
    time: float
    reply: str  # JSON
    ending: str | None = None  # of a run


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: dict[tuple[str, str], asyncio.Event] = {}

    async def take(self, key: Key) -> Kept | None:
        """Return the first reply, waiting for it if that request is under way.

        `None` means that this request is the first, and must `release` the key.
        """
        while released := self._held.get(key[:2]):
            await released.wait()
        if not (kept := self.first(key)):
            self._held[key[:2]] = asyncio.Event()
        return kept

    def first(self, key: Key) -> Kept | None:
        """Return the first reply, if it is kept. A request that never suspends can use this in place of `take`."""
        kept = self.find(key.scope, key.name)
        if kept and kept.digest != key.digest:
            raise Invalid(
                f"the idempotency key {key.name!r} was first used for another request; give each request its own",
                "key_reused",
            )
        return kept

    def release(self, key: Key) -> None:
        """Let repeats of a request proceed. If no reply was kept, the next one is tried afresh."""
        if released := self._held.pop(key[:2], None):
            released.set()

    def find(self, scope: str, name: str) -> Kept | None:
        if deferred := self._database.deferred((scope, name)):
            return Kept(*deferred[1][2:])
        sql = "SELECT digest, time, answer, ending FROM keys WHERE scope = ? AND name = ? AND time > ?"
        return next((Kept(*row) for row in self._database.query(sql, scope, name, time.time() - LIFETIME)), None)

    def keep(self, key: Key, reply: str) -> None:
        """Store a reply with the next commit. A reply that is kept already stays, as a replay may bring it again."""
        if not self.find(key.scope, key.name):
            self._database.defer(key[:2], *keeping(key, reply))

    def keep_ending(self, scope: str, name: str, reply: str, ending: str) -> None:
        """Store the event that ended a run, unless the run's key has expired or been reused since its `reply`."""
        kept = self.find(scope, name)
        if kept and kept.reply == reply and not kept.ending:
            self._database.defer((scope, name), _storing(scope, name, kept._replace(ending=ending)))

    async def forget(self, scope: str) -> None:
        """Remove all the keys of one scope, over as many commits as that takes. On a full disk they stay to expire."""
        while self._remove("scope = ?", scope) and self._database.query(_ANY_OF_SCOPE, scope):  # noqa: ASYNC110
            await asyncio.sleep(0)

    def expire(self) -> None:
        self._remove("time <= ?", time.time() - LIFETIME)

    def _remove(self, condition: str, value: object) -> bool:
        chosen = f"SELECT rowid FROM keys WHERE {condition} LIMIT {_AT_ONCE}"
        return self._database.try_commit((f"DELETE FROM keys WHERE rowid IN ({chosen})", (value,)))


def keeping(key: Key | None, reply: str) -> list[Statement]:
    """Return the statements that store a key. Commit them with the new resource, so that neither lasts alone."""
    return [_storing(key.scope, key.name, Kept(key.digest, time.time(), reply))] if key else []


def forgetting(key: Key | None) -> list[Statement]:
    """Return the statements that undo `keeping`."""
    return [("DELETE FROM keys WHERE scope = ? AND name = ?", (key.scope, key.name))] if key else []


def _storing(scope: str, name: str, kept: Kept) -> Statement:
    return "INSERT OR REPLACE INTO keys VALUES (?, ?, ?, ?, ?, ?)", (scope, name, *kept)
