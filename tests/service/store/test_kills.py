"""Kills at seeded moments, while clients give commands of every kind. KILLS=100 SEED=7 makes a longer trial."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from tests.service.store.lives import PATIENCE, Lives
from tests.service.store.scripts import BOX, FCC_ROOMS, RESPONSE, ROOMS, Response, Scripted, crowd, upload_rooms
from tests.wire import ok, wait_for

KILLS, SEED = int(os.environ.get("KILLS", 5)), int(os.environ.get("SEED", 0))


def freeze_in_a_checkpoint(lives):
    server = psutil.Process(lives.daemon.server_pid)

    def is_writing():
        return any(lives.directory.glob("simulations/*/checkpoint.draft"))

    while wait_for(is_writing, PATIENCE):
        server.suspend()
        wait_for(lambda: server.status() == psutil.STATUS_STOPPED)
        if is_writing():
            return
        server.resume()


def strike(lives, number, rng):
    time.sleep(rng.uniform(0.2, 2))
    match number % 5:
        case 0:
            lives.crash()
        case 1:
            freeze_in_a_checkpoint(lives)
            lives.crash()
        case 2:
            lives.kill()
            lives.start()
        case 3:  # and again, while the next server restores
            lives.daemon.kill_server()
            restoring = lives.log.count("restoring")
            wait_for(lambda: lives.log.count("restoring") > restoring, PATIENCE)
            time.sleep(rng.uniform(0, 0.3))
            lives.crash()
        case 4:
            lives.stop()
            lives.start()


@pytest.mark.slow
@pytest.mark.timeout(120 * KILLS)
def test_simulations_end_bit_for_bit_where_undisturbed_ones_do(tmp_path):
    done = threading.Event()

    def steer(sim, rng):
        sim.play_all(rng)
        while not done.wait(rng.exponential(0.03)):
            sim.improvise(rng)
        sim.do("inject", position=[0.15, 0.25, 0.35], amplitude=1)
        sim.run(20)

    def measure(http, undisturbed):
        while not done.wait(0.05):
            response = Response(http, **RESPONSE, duration=2)
            assert [array.tobytes() for array in response.results()] == [array.tobytes() for array in undisturbed]
            assert http.delete(response.path).status_code in (204, 404)  # the second, if a kill took the first

    with Lives(tmp_path, "--max-replay-seconds", "2") as lives, ThreadPoolExecutor() as pool:
        specs = [
            BOX | {"receivers": crowd(200)},
            BOX | {"receivers": crowd(400), "history": 0.15, "walls": "pressure_release"},
            *(rooms | {"mesh": upload_rooms(lives.http)["id"]} for rooms in (ROOMS, FCC_ROOMS)),
        ]
        first = Response(lives.http, **RESPONSE, duration=2)
        measuring = pool.submit(measure, lives.http, first.results())
        first.delete()
        sims = [Scripted(lives.http, **spec) for spec in specs]
        steering = [pool.submit(steer, sim, np.random.default_rng([SEED, n])) for n, sim in enumerate(sims)]
        try:
            rng = np.random.default_rng(SEED)
            for number in range(KILLS):
                strike(lives, number, rng)
                assert not [future.result() for future in (*steering, measuring) if future.done()]
        finally:
            done.set()
        measuring.result()
        for sim, future in zip(sims, steering, strict=True):
            future.result()
            sim.assert_undisturbed(lives.http)
            assert sim.info()["stats"]["commands"] >= len(sim.script) > 2
        assert len(ok(lives.http.get("/v1/simulations"))["items"]) == len(sims)
