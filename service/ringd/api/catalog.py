"""Everything that is listed under `/v1/simulations`: live simulations, failed ones and impulse responses."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Collection, Iterator
from weakref import WeakValueDictionary

from ringd.errors import Conflict, NotFound
from ringd.live.rooms import LiveRooms
from ringd.responses.collection import Responses
from ringd.responses.recipe import KINDS
from ringd.simulations.handle import Described, SimulationHandle
from ringd.simulations.recovery import FailedSimulation
from ringd.simulations.registry import Registry
from ringd.simulations.state import State
from ringd.store import Store
from ringd.store.records import Record
from ringd_client.models import SimulationInfo

log = logging.getLogger("ringd.store")


class Catalog:
    """Finds, lists, restores and deletes them by id, whichever kind each is."""

    def __init__(self, store: Store, simulations: Registry, live: LiveRooms, responses: Responses) -> None:
        self._store, self._simulations, self._live, self._responses = store, simulations, live, responses
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # held by a retry or a delete

    def find(self, id: str) -> SimulationHandle | FailedSimulation:
        if found := self._responses.running(id) or self._simulations.find(id) or self._responses.stored(id):
            return found
        raise _unknown(id)

    def get(self, id: str) -> SimulationHandle:
        """Find one that can take commands and be read."""
        found = self.find(id)
        if isinstance(found, FailedSimulation):
            raise found.error()
        return found

    def record(self, id: str) -> Record:
        if record := self._store.records.find(id):
            return record
        raise _unknown(id)

    def pages(self, after: str | None, kinds: Collection[str]) -> Iterator[list[SimulationInfo]]:
        """Describe those of some `kinds` that were created `after` an id. They come in pages, oldest first."""
        position = 0 if after is None else self._store.records.position(after)
        if position is None:
            raise NotFound(f"after: there is no simulation or response {after!r:.66}; it may have been deleted")
        return ([self._describe(*row) for row in rows] for rows in self._store.records.pages(position, kinds))

    def count_states(self) -> Counter[str]:
        live = (self._responses.running(each.id) or each for each in self._simulations)
        counts = Counter(dict.fromkeys(map(str, State), 0) | self._store.results.states)
        counts.update(str(each.state) for each in live)
        return counts

    async def delete(self, id: str) -> None:
        async with self._locks.setdefault(id, asyncio.Lock()):
            if self.record(id).kind in KINDS.values():
                await self._responses.delete(id)
            elif simulation := self._simulations.find(id):
                await self._simulations.delete(simulation)
            else:  # it is still being created
                raise _unknown(id)
            await self._store.sofas.release_all(id)
        await self._store.sync()

    async def retry(self, id: str) -> SimulationInfo:
        """Restore a failed one, and describe it. It is `failed` again if the cause remains."""
        async with self._locks.setdefault(id, asyncio.Lock()):
            record, found = self.record(id), self.find(id)
            if found.state != State.FAILED:
                raise Conflict(f"simulation {id} is {found.state}, and only a failed one can be retried")
            if record.kind in KINDS.values():
                await self._responses.retry(record)
            else:
                await self._simulations.retry(record, self._live.stored_recipe(record))
            return self.find(id).describe()

    async def restore(self, *, after_fault: bool) -> None:
        """Restore, one at a time, all that have no stored result, and then let their runs go on."""
        began, records = time.monotonic(), self._store.records.live()
        if records:
            log.info("restoring %d simulations", len(records))
        for record in records:
            if record.kind in KINDS.values():
                await self._responses.restore(record, after_fault=after_fault)
            else:
                await self._simulations.restore(record, self._live.stored_recipe(record), after_fault=after_fault)
        if records:
            restored = len(records) - self.count_states()[State.FAILED]
            log.info("restored %d of %d simulations in %.1f s", restored, len(records), time.monotonic() - began)
        self._simulations.resume()
        self._responses.resume()

    def _describe(self, id: str, stored_info: str) -> SimulationInfo:
        live: Described | None = self._responses.running(id) or self._simulations.find(id)
        return live.describe() if live else SimulationInfo.model_validate_json(stored_info)


def _unknown(id: str) -> NotFound:
    return NotFound(f"there is no simulation {id[:64]!r}; GET /v1/simulations lists them")
