"""What is acknowledged is on the disk, and a start says what it removes."""

import asyncio
import errno
import logging
import os
import threading
from contextlib import closing

import pytest

from ringd.api.state import ServerState
from ringd.devices import Devices
from ringd.errors import StorageFull
from ringd.geometry.mesh import Mesh
from ringd.geometry.walls import FACES
from ringd.limits import Limits
from ringd.settings import Settings
from ringd.simulations.planning import Recipe
from ringd.store import Store, database
from ringd.store.idempotency import Key
from ringd_client.models import ResponseSpec, SimulationSpec
from tests.service.store.scripts import RESPONSE

KEY = Key.of("/v1/things", "first", "")
KINDS = "simulation", "response", "mesh"


@pytest.fixture(scope="module")
def devices():
    with closing(Devices(Settings(backend="cpu"))) as devices:
        yield devices


@pytest.fixture
def serve(devices, tmp_path):
    """Runs a coroutine function on a server's state."""

    async def main(work):
        state = ServerState(devices, tmp_path, Limits())
        try:
            await work(state)
        finally:
            await state.close()

    return lambda work: asyncio.run(main(work))


async def create(state, kind):
    if kind == "mesh":
        return await state.meshes.add(Mesh.box((1, 1, 1), FACES), None, KEY)
    if kind == "response":
        return await state.responses.create(ResponseSpec(**RESPONSE, duration=0.1), "{}", KEY)
    return (await state.simulations.create(Recipe(SimulationSpec(shape=(4, 4, 4))), "{}", KEY))[1]


@pytest.mark.parametrize("kind", KINDS)
def test_a_create_and_a_delete_are_synced_off_the_event_loop_and_leave_no_key(serve, tmp_path, monkeypatch, kind):
    log, synced, sync = tmp_path / "ringd.db-wal", [b""], database.sync

    def noting(*paths):
        assert threading.current_thread() is not threading.main_thread() and log in paths
        synced.append(log.read_bytes())
        sync(*paths)

    async def work(state):
        id = (await create(state, kind)).id
        assert synced[-1] == log.read_bytes()
        if kind == "response":
            await state.catalog.get(id).completed(wait=True)
        for number in range(0 if kind == "mesh" else 4500):
            state.keys.keep(Key.of(id, str(number)), "{}")
        await (state.meshes if kind == "mesh" else state.catalog).delete(id)
        assert synced[-1] == log.read_bytes()
        assert not any(state.keys.find(id, str(number)) for number in range(4500))

    monkeypatch.setattr(database, "sync", noting)
    serve(work)


@pytest.mark.parametrize("kind", KINDS)
def test_a_create_that_cannot_be_synced_is_undone(serve, monkeypatch, kind):
    def failing(*paths):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    async def work(state):
        with pytest.raises(StorageFull, match="Input/output error"):
            await create(state, kind)
        assert not (list(state.meshes) or list(state.simulations) or state.store.records.live())
        assert not state.keys.first(KEY)

    monkeypatch.setattr(database, "sync", failing)
    serve(work)


def test_a_start_logs_what_it_removes(tmp_path, caplog):
    Store(tmp_path, Limits()).close()
    id = "0123456789abcdef"
    leftovers = [tmp_path / name for name in (f"simulations/{id}", f"meshes/{id}.npz", f"results/{id}.draft")]
    for path in leftovers[0] / "marks", *leftovers[1:]:
        path.parent.mkdir(parents=True)
        path.touch()
    with closing(Store(tmp_path, Limits())) as store, caplog.at_level(logging.WARNING, "ringd.store"):
        asyncio.run(store.recover())
    assert all(f"removing {path}," in caplog.text and not path.exists() for path in leftovers)
