"""Makes the samples of the store's format: `python -m tests.service.store.formats`, once for each new version.

Each is a data directory as a killed daemon left it. One has a checkpoint and a journal for each simulation, a stored
response and a paused one. The second has responses with rays, the third has all the `kinds`, and the fourth has samples
that have left memory for their files. Beside each is what they went on to give. Keep every version's samples for as
long as that version is read.
"""

import io
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

from ringd.store.schema import FORMAT
from tests.service.batches.wire import listed
from tests.service.direction.sofa_files import SMALL_HEAD
from tests.service.live.listening import Recorder, noise, samples
from tests.service.responses.test_full_band import BOX_OBJ, ROOF, ROOM, SEATS, SOURCE, upload
from tests.service.store import kinds
from tests.service.store.lives import Lives
from tests.service.store.scripts import BOX, RESPONSE, ROOMS, Response, Scripted, crowd, upload_rooms
from tests.wire import Sim, ok, wait_for

SAMPLES = Path(__file__).parent / "samples"
SPILLED_SOUND = 5.3, 5.55  # seconds, which span the end of the file `high_band` in its sample


class Found(Sim):
    def __init__(self, http, id):
        self.http, self.path = http, f"/v1/simulations/{id}"
        self.dt = self.info()["dt"]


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


def observe(http, id):
    """Give a response's results, or what a simulation has after it has run on. Sound with rays is given as levels."""
    sim = Found(http, id)
    info = sim.info()
    if "duration" in info["request"]:
        replies = kinds.read_results(http, id)
        items = replies.pop("acoustics").json()["items"]
        found = {name: np.load(io.BytesIO(reply.content)) for name, reply in replies.items()}
        found |= {name: np.array([item[name] for item in items], float) for name in ("g", "c80")}
        found |= {"iacc": np.array(items[0]["iacc"], float), "lf": np.array(items[1]["lf"], float)}
        sound = found["response"] if info["method"] == "wave" else found.pop("response")
    else:
        with Recorder(sim, sample_rate=4000) as recorder:
            recorder.run_to(0.6)
        found, sound = {"receivers": sim.receivers()}, recorder.sound[:, :2000].reshape(-1, 4, 500)
    return found | {"levels": 10 * np.log10(np.square(sound).mean(axis=-1))}


def heard(sim, start, stop):
    """Give a stretch of a simulation's stream, which it has already made."""
    first, count = round(start * 8000), round((stop - start) * 8000)
    with Recorder(sim, sample_rate=8000, offset=first) as recorder:
        while not recorder.events or recorder.sound.shape[1] < count:
            recorder.events += recorder.socket.until("samples")
    return recorder.sound[:, :count]


def describe(http):
    """Give what every stored thing reads as."""
    listings = "simulations", "responses?method=geometric"
    paths = [f"/v1/simulations/{item['id']}" for name in listings for item in ok(http.get(f"/v1/{name}"))["items"]]
    live = [f"{path}/places" for path in paths if "duration" not in ok(http.get(path))["request"]]
    uploads = [f"/v1/{name}/{item['id']}" for name in ("meshes", "sofas") for item in listed(http, name)]
    return {path: ok(http.get(path)) for path in (*paths, *live, *uploads)}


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


def sample_kinds():
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        with Lives(root / "live", "--backend", "cpu") as lives:
            files = kinds.upload_files(lives.http)
            responses = [Response(lives.http, **body) for body in kinds.responses(files).values()]
            sims = [Sim(lives.http, **body) for body in kinds.simulations(files).values()]
            for response in responses:
                kinds.read_results(lives.http, response.created["id"])
            for sim in sims:
                kinds.start_sources(sim, files)
                sim.do("set_source", name="tape", position=[0.5, 1, 1.3], signal=samples(noise(0.03), 4000))
                sim.do("set_wall", name="door", wall="transparent")
                sim.run(round(0.15 / sim.dt))
                sim.do("move_receiver", name="near", facing=[0, 1, 0])
                sim.run(20)  # so that the checkpoint falls within the turn
            lives.stop()
            lives.start()
            for sim in sims:
                sim.do("feed", name="tape", values=noise(0.01, 1).tolist())
                sim.do("move_source", name="voice", position=[0.7, 0.6, 1.2], facing=[1, 0, 0])
                sim.do("set_source", name="hum", signal=None)
                sim.do("set_wall", name="chest", wall={"porous": {"thickness": 0.05, "flow_resistivity": 20_000}})
                sim.run(round(0.1 / sim.dt))
            kinds.delete_files(lives.http, {name: files[name] for name in ("stool", "head")})
            described = describe(lives.http)
            lives.kill()
            shutil.copytree(root / "live", root / "sample" / "data")
            lives.start()
            for id in (each.created["id"] for each in (*responses, *sims)):
                np.savez(root / "sample" / id, **observe(lives.http, id))
        (root / "sample" / "described.json").write_text(json.dumps(described))
        pack("_kinds", root / "sample")


def sample_files():
    """Both simulations are silent until just before their first MiB is full, so that the sample is small."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        with Lives(root / "live", "--backend", "cpu") as lives:
            box = Sim(lives.http, **BOX | {"receivers": crowd(126)})
            box.run(2030)
            box.do("inject", cell=[6, 5, 4], amplitude=1)
            box.run(30)
            ear = {"name": "ear", "position": kinds.SEAT, "type": "ambisonic"}
            fields = {"size": kinds.SIZE, "walls": kinds.WALL, "max_frequency": 200, "bandwidth": 3000, "rays": 1000}
            room = Sim(lives.http, **fields, method="hybrid", receivers=[ear])
            room.run(round(5.35 / room.dt))
            room.do("set_source", name="tone", position=kinds.SOURCE, signal={"type": "sine", "frequency": 1000})
            room.run(round(0.3 / room.dt))
            expected = {"receivers": box.receivers(), "sound": heard(room, *SPILLED_SOUND)}
            lives.stop()
        shutil.copytree(root / "live", root / "sample" / "data")
        np.savez(root / "sample" / "expected", **expected)
        pack("_files", root / "sample")


if __name__ == "__main__":
    sample_files()
    sample_kinds()
    sample_waves()
    sample_rays()
