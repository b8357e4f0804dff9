"""Stored meshes stay on disk, and those in memory count against a budget."""

import asyncio
from contextlib import closing
from functools import partial

import numpy as np
import psutil
import pytest

from ringd.api.file_readers import FileReaders
from ringd.batches.executor import Batches, MemoryReservation
from ringd.errors import Conflict, TooLarge
from ringd.geometry.importer import read_mesh
from ringd.geometry.mesh import Mesh
from ringd.limits import Limits, MiB
from ringd.store import Store, npz
from ringd_kernels.errors import KernelError, OutOfMemory
from ringd_kernels.util.host import MemoryBudget
from tests.service.geometry.shapes import glb
from tests.service.store.lives import Lives
from tests.wire import ok

TRIANGLES = 1000
MESH_BYTES = TRIANGLES * (9 * 8 + 4)
BUDGET = 100 * MESH_BYTES


def soup():
    return Mesh(np.random.default_rng(0).random((TRIANGLES, 3, 3)), np.zeros(TRIANGLES, np.int32), ("wall",))


def instances(side):
    """A small GLB of `side` copies of `side` triangles."""
    corners = np.random.default_rng(0).random((3 * side, 3), np.float32).tobytes()
    document = {
        "scenes": [{"nodes": list(range(side))}],
        "nodes": [{"mesh": 0, "translation": [n, 0, 0]} for n in range(side)],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3 * side, "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": len(corners)}],
        "buffers": [{"byteLength": len(corners)}],
    }
    return glb(document, corners)


@pytest.fixture
def loads(monkeypatch):
    """The ids of the meshes whose triangles have been read."""
    ids, read = [], npz.read
    monkeypatch.setattr(npz, "read", lambda path: ids.append(path.stem) or read(path))
    return ids


async def use(store, id):
    async with store.meshes.using(id) as mesh:
        assert np.array_equal(mesh.triangles, soup().triangles)


def test_a_start_and_a_description_read_no_file(tmp_path, loads, monkeypatch):
    async def main():
        with closing(Store(tmp_path, Limits())) as store:
            info = await store.meshes.add(soup(), "soup", None)
        monkeypatch.delattr(npz, "check")
        with closing(Store(tmp_path, Limits())) as store:
            await store.recover()
            assert await store.meshes.describe_each(store.meshes, None) == [info] and not loads

    asyncio.run(main())


def test_the_cache_keeps_the_most_recent_that_fit_with_what_they_have_cached(tmp_path, loads):
    async def main():
        with closing(Store(tmp_path, Limits(mesh_cache_bytes=2 * MESH_BYTES + 1000))) as store:
            a, b, c = [(await store.meshes.add(soup(), None, None)).id for _ in range(3)]
            for id in a, b, a, c, a, b:
                await use(store, id)
            assert loads == [a, b, c, b]
            async with store.meshes.using(b) as mesh:
                assert mesh.index
            await use(store, a)
            assert loads[4:] == [a]

    asyncio.run(main())


def test_a_mesh_in_use_is_loaded_and_counted_once(tmp_path, loads):
    async def main():
        budget = MemoryBudget(BUDGET)
        with closing(Store(tmp_path, Limits(mesh_cache_bytes=0), budget)) as store:
            a, b = [(await store.meshes.add(soup(), None, None)).id for _ in range(2)]
            async with store.meshes.using(a):
                await asyncio.gather(use(store, a), use(store, a))
                assert loads == [a] and budget.free == BUDGET - MESH_BYTES
                assert budget.take(BUDGET - MESH_BYTES)
                with pytest.raises(OutOfMemory, match=f"mesh {b} needs"):
                    await use(store, b)
                await store.meshes.delete(a)
            assert budget.free == MESH_BYTES and [path.stem for path in tmp_path.glob("meshes/*")] == [b]

    asyncio.run(main())


def test_a_damaged_mesh_is_named_as_such_until_its_file_is_put_back(tmp_path):
    async def main():
        with closing(Store(tmp_path, Limits())) as store:
            info, other = [await store.meshes.add(soup(), None, None) for _ in range(2)]
        path = tmp_path / "meshes" / f"{info.id}.npz"
        intact = path.read_bytes()
        await asyncio.sleep(0.02)  # a tick of the file system's clock
        path.write_bytes(intact[:5000] + b"!!!!" + intact[5004:])
        with closing(Store(tmp_path, Limits())) as store:
            for attempt in store.meshes.describe, partial(use, store):
                with pytest.raises(Conflict, match=f"{path} is damaged"):
                    await attempt(info.id)
            assert await store.meshes.describe_each(store.meshes, 1) == [other]
            await asyncio.sleep(0.02)
            path.write_bytes(intact)
            assert await store.meshes.describe(info.id) == info
            await use(store, info.id)

    asyncio.run(main())


@pytest.mark.parametrize(
    ("side", "host_bytes", "batch_bytes", "words"),
    [
        (300, 8192 * MiB, 8 * MiB, "its 90000 triangles"),
        pytest.param(1900, 400 * MiB, 4096 * MiB, "reading it takes more than 26", marks=pytest.mark.slow),
    ],
)
def test_an_upload_is_held_to_the_hosts_budget(side, host_bytes, batch_bytes, words):
    async def main():
        file, budget = instances(side), MemoryBudget(host_bytes)
        read = partial(read_mesh, file, "glb", "m", None, side**2)
        with (
            MemoryReservation(Batches(Limits(batch_bytes=batch_bytes), budget)) as reservation,
            pytest.raises((TooLarge, KernelError), match=words),
        ):
            await FileReaders(budget).read(read, len(file), reservation)
        assert budget.free == host_bytes

    asyncio.run(main())


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_large_meshes_take_no_memory_before_or_after_a_restart(tmp_path):
    def resident():
        return psutil.Process(lives.daemon.server_pid).memory_info().rss

    with Lives(tmp_path) as lives:
        before = resident()
        infos = [ok(lives.http.post("/v1/meshes?format=glb", content=instances(1990)), 201) for _ in range(2)]
        assert infos[0]["triangles"] == 1990**2  # 300 MB
        ok(lives.http.get(f"/v1/meshes/{infos[0]['id']}/section?axis=x&position=0.5"))
        assert resident() < before + 100 * MiB
        lives.crash()
        assert ok(lives.http.get("/v1/meshes"))["items"] == infos
        assert resident() < before + 100 * MiB
