"""A failed simulation is restored on request."""

import asyncio
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from ringd.daemon.server_process import environment
from ringd.store.progress_file import ProgressFile, Slot
from ringd_client import AsyncClient, Client, Conflict
from tests.service.store.lives import Lives
from tests.service.store.scripts import BOX, RESPONSE, ROOMS, Response, Scripted, upload_rooms
from tests.wire import assert_problem, ok

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    """A daemon, and simulations that it has blamed for two crashes each."""
    with Lives(tmp_path_factory.mktemp("failed")) as lives:
        sims = {name: Scripted(lives.http, **BOX) for name in ("box", "raced", "deleted", "client", "cli")}
        sims["mesh"] = Scripted(lives.http, **ROOMS, mesh=upload_rooms(lives.http)["id"])
        for sim in sims.values():
            sim.do("inject", cell=[1, 2, 3], amplitude=1)
            sim.run(50)
        sims["response"] = Response(lives.http, **RESPONSE, duration=4)
        assert sims["response"].do("pause")["steps_remaining"]
        lives.kill()
        for sim in sims.values():
            with closing(ProgressFile(lives.files(sim) / "marks")) as marks:
                marks.write(Slot.FAULTS, 2, int(time.time()))
        lives.start()
        assert {sim.info()["state"] for sim in sims.values()} == {"failed"}
        yield lives, sims


def test_only_a_failed_one_can_be_retried(http, sim):
    assert assert_problem(http.post(f"{sim.path}/retry"), 409, "is idle")["code"] == "wrong_state"
    assert_problem(http.post("/v1/simulations/none/retry"), 404)


@pytest.mark.slow
def test_it_goes_on_as_it_was_with_its_faults_cleared(failed):
    lives, sim = failed[0], failed[1]["box"]
    first, repeat = (ok(lives.http.post(f"{sim.path}/retry", headers={"Idempotency-Key": "k"})) for _ in range(2))
    assert first == repeat and (first["state"], first["step"], first["error"]) == ("idle", 50, None)
    sim.run(10)
    lives.crash()
    sim.assert_undisturbed(lives.http)


@pytest.mark.slow
def test_of_concurrent_retries_one_restores_it_and_a_delete_leaves_nothing(failed):
    lives, sims = failed
    raced, deleted = sims["raced"], sims["deleted"]
    with ThreadPoolExecutor(4) as pool:
        retries = pool.map(lives.http.post, [f"{raced.path}/retry"] * 4)
        assert sorted(each.status_code for each in retries) == [200, 409, 409, 409]
        retry, delete = pool.submit(lives.http.post, f"{deleted.path}/retry"), pool.submit(deleted.delete)
        assert retry.result().status_code in (200, 404) and not delete.exception()
    raced.assert_undisturbed(lives.http)
    assert lives.http.get(deleted.path).status_code == 404 and not lives.files(deleted).exists()


@pytest.mark.slow
def test_it_stays_failed_until_its_cause_is_fixed(failed):
    lives, sim = failed[0], failed[1]["mesh"]
    file = lives.directory / "meshes" / f"{sim.spec['mesh']}.npz"
    aside = file.rename(file.with_name("aside"))
    again = ok(lives.http.post(f"{sim.path}/retry"))
    assert again["state"] == "failed" and str(file) in again["error"]
    aside.rename(file)
    assert ok(lives.http.post(f"{sim.path}/retry"))["state"] == "idle"
    sim.assert_undisturbed(lives.http)


@pytest.mark.slow
def test_a_response_goes_on_to_its_result(failed):
    lives, response = failed[0], failed[1]["response"]
    assert ok(lives.http.post(f"{response.path}/retry"))["state"] == "paused"
    response.do("resume")
    undisturbed = Response(lives.http, **RESPONSE, duration=4)
    assert all(map(np.array_equal, response.results(), undisturbed.results()))
    assert_problem(lives.http.post(f"{response.path}/retry"), 409, "is completed")


@pytest.mark.slow
def test_the_clients_retry(failed):
    url, id = failed[0].daemon.url, failed[1]["client"].created["id"]

    async def retry():
        async with AsyncClient(url) as client:
            return await (await client.simulation(id)).retry()

    assert asyncio.run(retry()).state == "idle"
    with Client(url) as client, pytest.raises(Conflict, match="only a failed one"):
        client.simulation(id).retry()


@pytest.mark.slow
def test_the_command_line_retries(failed):
    lives, sim = failed[0], failed[1]["cli"]

    def retry():
        command = sys.executable, "-m", "ringd", "sim", "retry", sim.created["id"], "--url", lives.daemon.url
        return subprocess.run(command, env=environment(), capture_output=True, text=True)

    marks = lives.files(sim) / "marks"
    aside = marks.rename(lives.directory / "aside")
    again = retry()
    assert again.returncode == 1 and f"failed again: {marks} is damaged" in again.stderr
    aside.rename(marks)
    assert retry().stdout == "idle at step 50\n"
