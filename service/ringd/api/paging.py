"""`?limit=` and `?after=` on the routes that list things. Every list is oldest first."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from ringd.errors import NotFound
from ringd_client.models._base import MAX_INTEGER

from .codecs.negotiation import JSON

T = TypeVar("T")


@dataclass(frozen=True)
class Page:
    """The part of a list that a request asks for."""

    limit: int | None
    after: str | None

    def of(self, items: Iterable[T], noun: str, key: str = "id") -> list[T]:
        """Cut this page out of a whole list, each of whose items is a `noun` that the attribute `key` identifies."""
        rest = iter(items)
        if self.after is not None and all(getattr(item, key) != self.after for item in rest):  # stops just after it
            raise NotFound(f"after: there is no {noun} {self.after!r:.66}; it may have been deleted")
        return list(itertools.islice(rest, self.limit))

    def stream(self, batches: Iterator[Sequence[BaseModel]]) -> Response:
        """Send a list that may be too long to hold, given in batches that already start `after` the right item."""
        return StreamingResponse(self._chunks(batches), media_type=JSON)

    async def _chunks(self, batches: Iterator[Sequence[BaseModel]]) -> AsyncIterator[str]:
        yield '{"items":['
        wanted, separator = self.limit or MAX_INTEGER, ""
        while wanted > 0 and (batch := next(batches, None)):
            yield separator + ",".join(item.model_dump_json() for item in batch[:wanted])
            wanted, separator = wanted - len(batch), ","
            await asyncio.sleep(0)  # sending suspends only when the client lags
        yield "]}"


async def _page(
    limit: Annotated[int | None, Query(ge=1, le=MAX_INTEGER, description="The most items to list.")] = None,
    after: Annotated[str | None, Query(description="An item's id. The list starts with the next item.")] = None,
) -> Page:
    return Page(limit, after)


PageDep = Annotated[Page, Depends(_page)]
