"""Makes the samples of the store's format: `python -m tests.service.store.formats`, once for each new version.

Each is a data directory as a killed daemon left it. One has a checkpoint and a journal for each simulation, a stored
response and a paused one. The other has responses with rays. Beside each is what they went on to give.
Keep every version's samples for as long as that version is read.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

from ringd.store.schema import FORMAT
from tests.service.direction.sofa_files import SMALL_HEAD
from tests.service.responses.test_full_band import BOX_OBJ, ROOF, ROOM, SEATS, SOURCE, upload
from tests.service.store.lives import Lives
from tests.service.store.scripts import BOX, RESPONSE, ROOMS, Response, Scripted, upload_rooms
from tests.wire import ok, wait_for

SAMPLES = Path(__file__).parent / "samples"


def finish(sim):
    """Let it take its queued steps, and give what it has then."""
    sim.post("resume")
    wait_for(lambda: not sim.info()["steps_remaining"], 60)
    has_field = sim.info()["request"].get("keep_field", True)
    return {"receivers": sim.receivers()} | ({"field": sim.field()} if has_field else {})


def figures(http, id):
    """Let a response complete, and give its T30 and G by receiver and band."""
    http.post(f"/v1/simulations/{id}/commands", json={"type": "resume"})
    items = ok(http.get(f"/v1/responses/{id}/acoustics?wait=true"))["items"]
    return {name: [item[name] for item in items] for name in ("t30", "g")}


def pack(name, directory):
    shutil.make_archive(str(SAMPLES / f"format_{FORMAT}{name}"), "xztar", directory, owner="root", group="root")


def sample_rays():
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        with Lives(root / "live", "--backend", "cpu", "--max-replay-seconds", "1") as lives:
            room = ROOM | {"bandwidth": 2000, "duration": 0.8}
            meshed = {"size": None, "mesh": upload(lives.http, BOX_OBJ + ROOF), "materials": {"*": ROOM["walls"]}}
            ids = [
                Response(lives.http, **room | fields).created["id"]
                for fields in ({"method": "geometric"} | meshed, {"method": "hybrid"})
            ]
            head = SEATS[0] | {
                "type": "binaural",
                "hrtf": ok(lives.http.post("/v1/sofas", content=SMALL_HEAD), 201)["id"],
            }
            aimed = {"source": {"position": SOURCE, "directivity": "talker"}, "receivers": [SEATS[1], head]}
            ids.append(Response(lives.http, **room | aimed, method="geometric").created["id"])
            expected = {id: figures(lives.http, id) for id in ids}
            paused = Response(lives.http, **room | {"method": "hybrid", "rays": 1_000_000})
            wait_for(lambda: (lives.files(paused) / "rays.npz").exists(), 60)
            paused.do("pause")
            lives.kill()
            shutil.copytree(root / "live", root / "sample" / "data")
            lives.start()
            expected[paused.created["id"]] = figures(lives.http, paused.created["id"])
        (root / "sample" / "figures.json").write_text(json.dumps(expected))
        pack("_rays", root / "sample")


def sample_waves():
    with tempfile.TemporaryDirectory() as name:
        root, rng = Path(name), np.random.default_rng(0)
        with Lives(root / "live", "--backend", "cpu", "--devices", "7") as lives:
            mesh = upload_rooms(lives.http)["id"]
            sims = [Scripted(lives.http, **BOX, name="a box"), Scripted(lives.http, **ROOMS, mesh=mesh)]
            for sim, wall in zip(sims, ("x1", "door"), strict=True):
                sim.play_all(rng)
                sim.do("set_wall", name=wall, wall="transparent" if wall == "door" else "anechoic")
                sim.do("move_receiver", name="near", cell=[2, 2, 2])
                sim.run(100)
            response = Response(lives.http, **RESPONSE, duration=0.1, name="stored")
            response.results()
            paused = Response(lives.http, **RESPONSE, duration=4, keep_field=False)
            assert paused.do("pause")["steps_remaining"]
            lives.stop()
            lives.start()
            sims[0].set_field(rng.normal(size=BOX["shape"]))
            for sim in sims:
                sim.do("feed", name="tape", values=[1, -1, 0.5])
                sim.do("move_source", name="tone", cell=[4, 4, 4])
                sim.run(50)
                sim.do("inject", cell=[3, 3, 3], amplitude=2)
                sim.do("pause")
                sim.do("run", steps=40)
            infos = [sim.info() for sim in (*sims, response, paused)]
            lives.kill()
            shutil.copytree(root / "live", root / "sample" / "data")
            lives.start()
            for sim in (*sims, response, paused):
                np.savez(root / "sample" / sim.created["id"], **finish(sim))
        (root / "sample" / "simulations.json").write_text(json.dumps(infos))
        pack("", root / "sample")


if __name__ == "__main__":
    sample_waves()
    sample_rays()
