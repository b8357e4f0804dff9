"""Planning stops when its client leaves, and a small room does not wait for large ones."""

import asyncio
import threading
import time

import httpx
import psutil
import pytest

from ringd.simulations import planning
from ringd_client.models import SimulationSpec
from ringd_kernels.util.cancellation import Cancelled, raise_if_cancelled
from tests.service.geometry.shapes import box, mesh_of, upload
from tests.wire import ok

ROOM = box((4, 3, 2.5))
RIGID = {"*": "rigid"}


@pytest.mark.asyncio
async def test_a_small_plan_passes_large_ones_which_stop_when_abandoned(monkeypatch):
    stopped = threading.Semaphore(0)

    def endless_if_fine(recipe, *_):
        try:
            while recipe.spec.cell_size < 0.1:
                raise_if_cancelled()
                time.sleep(0.001)
        except Cancelled:
            stopped.release()
        return "planned"

    def plan(cell_size):
        recipe = planning.Recipe(SimulationSpec(mesh="id", materials=RIGID, cell_size=cell_size))
        return asyncio.create_task(planner.plan(recipe, mesh_of(ROOM), None))

    monkeypatch.setattr(planning, "plan_simulation", endless_if_fine)
    planner, left = planning.Planner(), asyncio.Future()
    planning.abandoned.set(left)
    large = [plan(cell_size) for cell_size in (0.001, 0.008) * 3]
    assert await asyncio.wait_for(plan(0.1), 10) == "planned"
    left.set_result(None)
    assert all(isinstance(each, Cancelled) for each in await asyncio.gather(*large, return_exceptions=True))
    assert all(stopped.acquire(timeout=10) for _ in range(4))


@pytest.mark.slow
@pytest.mark.parametrize("path", ["/v1/simulations/estimate", "/v1/simulations", "/v1/responses"])
def test_the_daemon_goes_idle_after_a_disconnect_and_a_retry_works(daemon, http, path):
    # Fitting so many distinct tables takes several seconds, but the simulation is small.
    tiles = {f"tile{n}": box((0.001, 1, 1), (n / 1000, 0, 1))["floor"] for n in range(1500)}
    materials = RIGID | {name: {"absorption": {"63": 0.1 + n / 5000, "250": 0.7}} for n, name in enumerate(tiles)}
    body = {"mesh": upload(http, ROOM | tiles), "max_frequency": 200, "materials": materials}
    body |= {} if path == "/v1/simulations" else {"source": [3, 2, 2], "duration": 0.01}
    headers = {"Idempotency-Key": f"left {path}"}
    with pytest.raises(httpx.ReadTimeout):
        http.post(path, json=body, headers=headers, timeout=0.3)

    def busy_seconds():
        return sum(sum(child.cpu_times()[:2]) for child in psutil.Process(daemon.process.pid).children())

    time.sleep(0.5)
    before = busy_seconds()
    time.sleep(1)
    assert before and busy_seconds() - before < 0.1
    assert not ok(http.get("/v1/simulations"))["items"]
    if path != "/v1/simulations/estimate":
        created = ok(http.post(path, json=body, headers=headers), 201)
        assert ok(http.post(path, json=body, headers=headers), 201)["id"] == created["id"]
