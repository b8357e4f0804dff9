"""Kills at seeded moments, while clients give commands of every kind. KILLS=100 SEED=7 makes a longer trial."""

import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from tests.service.store import kinds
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


def results_of(response):
    return {name: reply.content for name, reply in kinds.read_results(response.http, response.created["id"]).items()}


def describe_files(http, ids):
    infos = [ok(http.get(f"/v1/{kinds.FILES[name][0]}/{id}")) for name, id in ids.items()]
    return [info | {"id": None, "created_at": None} for info in infos]


@pytest.mark.slow
@pytest.mark.timeout(120 * KILLS)
def test_everything_ends_bit_for_bit_where_it_does_undisturbed(tmp_path):
    done = threading.Event()

    def steer(sim, rng):
        sim.play_all(rng)
        while not done.wait(rng.exponential(0.03)):
            sim.improvise(rng)
        sim.do("inject", position=[0.15, 0.25, 0.35], amplitude=1)
        sim.run(20)

    def measure(http, bodies, undisturbed):
        for name in itertools.cycle(bodies):
            if done.wait(0.05):
                return
            response = Response(http, **bodies[name])
            assert results_of(response) == undisturbed[name], name
            assert http.delete(response.path).status_code in (204, 404)  # the second, if a kill took the first

    def upload(http):
        while not done.wait(1):
            ids = kinds.upload_files(http)
            assert describe_files(http, ids) == described
            kinds.delete_files(http, ids)

    with Lives(tmp_path, "--max-replay-seconds", "2") as lives, ThreadPoolExecutor(16) as pool:
        ids = kinds.upload_files(lives.http)
        described = describe_files(lives.http, ids)
        specs = [
            BOX | {"receivers": crowd(200)},
            BOX | {"receivers": crowd(400), "history": 0.15, "walls": "pressure_release"},
            *(rooms | {"mesh": upload_rooms(lives.http)["id"]} for rooms in (ROOMS, FCC_ROOMS)),
            *kinds.simulations(ids).values(),
        ]
        bodies = kinds.responses(ids) | {"plain": RESPONSE | {"duration": 2}}
        stored = {name: Response(lives.http, **body) for name, body in bodies.items()}
        undisturbed = {name: results_of(response) for name, response in stored.items()}
        infos = [response.info() for response in stored.values()]
        others = [pool.submit(measure, lives.http, bodies, undisturbed), pool.submit(upload, lives.http)]
        sims = [Scripted(lives.http, **spec) for spec in specs]
        for sim in sims[-2:]:
            kinds.start_sources(sim, ids)
        steering = [pool.submit(steer, sim, np.random.default_rng([SEED, n])) for n, sim in enumerate(sims)]
        try:
            rng = np.random.default_rng(SEED)
            for number in range(KILLS):
                strike(lives, number, rng)
                assert not [future.result() for future in (*steering, *others) if future.done()]
        finally:
            done.set()
        for future in others:
            future.result()
        for sim, future in zip(sims, steering, strict=True):
            future.result()
            sim.assert_undisturbed(lives.http)
            assert sim.info()["stats"]["commands"] >= len(sim.script) > 2
        assert {name: results_of(response) for name, response in stored.items()} == undisturbed
        assert [response.info() for response in stored.values()] == infos
        for each in (*sims, *stored.values()):
            each.delete()
        assert describe_files(lives.http, ids) == described
        kinds.delete_files(lives.http, ids)
        for spec in specs[2:4]:
            lives.http.delete(f"/v1/meshes/{spec['mesh']}").raise_for_status()
        wait_for(lambda: not any(tmp_path.glob("*/*")))
