"""The soak's chores with rays: responses, live `hybrid` rooms and batches of rooms. The rules of `tasks` hold."""

import json
from contextlib import contextmanager

import numpy as np

from ringd.export.wav import wav_bytes
from ringd_kernels.diagnosis import gpu_present
from tests.service.batches.wire import LOCATIONS, Buffer, arrays, no_content, vanishing
from tests.service.direction.sofa_files import SMALL_HEAD
from tests.service.geometry.shapes import box, upload
from tests.service.live.listening import Recorder, noise, samples
from tests.service.store.scripts import Response
from tests.wire import FOR_EVER, Sim, ok

SOURCE, SEAT = [0.8, 0.9, 1.3], [2.2, 1.7, 1.2]
RATE = 8000
_DESK = {"name": "desk", "box": [[1.3, 0.2, 0], [1.9, 0.8, 0.7]], "wall": {"absorption": 0.1}}
_MAP = {"axis": "z", "position": 1.2, "parameters": ["t30", "c80"], "spacing": 1.5}
_CLICKS = wav_bytes(noise(0.02)[None], RATE)


def traced(http, seed):
    """A mesh and a head are deleted under the response that uses them."""
    with _furnished(http, seed) as room:
        response = Response(http, **room, method="geometric", source=_talker(seed), duration=0.3, maps=[_MAP])
    results = _read(response, "response", "acoustics", "maps/0")
    heard = http.post(f"{response.path}/auralize", content=_CLICKS, headers={"Content-Type": "audio/wav"})
    response.delete()
    return [*results, _as_array(heard)]


def hybrid(http, seed):
    with _furnished(http, seed) as room:
        response = Response(http, **room, **_waves(seed), source=_talker(seed), duration=0.3)
    results = _read(response, "response", "acoustics", "spectrum")
    response.delete()
    return results


def walks(http, seed):
    """Without a `speed`, a live room's sound depends only on its commands and their steps."""
    with _furnished(http, seed) as fields:
        room = Sim(http, **fields, **_waves(seed))
    room.do("set_source", name="voice", signal=samples(noise(0.1, seed)), **_talker(seed))
    with Recorder(room, sample_rate=RATE) as recorder:
        recorder.run_to(0.1)
        room.do("move_receiver", name="ear", position=[2, 2, 1.5], facing=[0, -1, 0])
        room.do("set_wall", name="desk", wall={"absorption": 0.8})
        recorder.run_to(0.3)
    room.delete()
    return [recorder.sound[:, : RATE // 5]]


def many_rooms(http, seed):
    """Boxes of each method, then rooms that need the solvers of a single response, as a job into a buffer."""
    ears = [{"name": "ear", "position": SEAT}]
    rooms = [_box(seed + number) for number in range(2 + seed % 7)]
    body = {"rooms": rooms, "sample_rate": RATE, "duration": 0.2, "source": SOURCE, "receivers": ears}
    methods = {"method": "geometric", "target_t30": 0.3}, _waves(seed)
    boxes = [arrays(http.post("/v1/responses/batch", json=body | method))[0] for method in methods]
    with Buffer.like(http, boxes[0][:2], location=LOCATIONS[seed % 2]) as output:
        furnished = body | methods[seed // 2 % 2] | {"rooms": rooms[:2], "objects": [_DESK]}
        request = {"params": {"output": output.id}, "json": furnished, "headers": {"Prefer": "respond-async"}}
        job = f"/v1/jobs/{ok(http.post('/v1/responses/batch', **request), 202)['id']}"
        no_content(http.get(f"{job}/result"))
        no_content(http.delete(job))
        return [*boxes, output.read()]


def room_deserters(http, seed):
    """Clients leave a trace, a batch and a paced live room, none of which would end for a long time."""
    ears = [{"name": "ear", "position": SEAT}]
    endless = _box(seed) | {"receivers": ears, "source": SOURCE, "duration": 0.3, "rays": 10**9}
    endless |= _waves(seed) if seed % 2 else {"method": "geometric"}
    response = Response(http, **endless)
    body = json.dumps(endless | {"rooms": [{}] * 3, "sample_rate": RATE}).encode()
    headers = "Content-Type: application/json", f"Content-Length: {len(body)}"
    live = Sim(http, **_box(seed), **_waves(seed), receivers=ears)
    live.do("set_source", name="tone", position=SOURCE, signal={"type": "sine", "frequency": 440})
    with (
        vanishing(http, "POST /v1/responses/batch", *headers, body=body),
        vanishing(http, f"GET {response.path}/acoustics?wait=true"),
        Recorder(live) as listener,
    ):
        listener.socket.send("run", steps=FOR_EVER, speed=1)
        listener.socket.until("samples")
        listener.socket.raw.close_socket()
    live.do("move_source", name="tone", position=[1, 2, 1])
    live.delete()
    response.delete()
    return []


CHORES = traced, hybrid, walks, many_rooms, room_deserters


def _box(seed):
    rng = np.random.default_rng(seed)
    return {
        "size": rng.uniform([3, 2.5, 2.2], [4.5, 3.5, 3]).tolist(),
        "walls": {"absorption": rng.uniform(0.3, 0.5), "scattering": rng.uniform(0.1, 0.9)},
        "bandwidth": 3000,
        "rays": 200_000 if gpu_present() else 2000,
        "seed": seed,
    }


@contextmanager
def _furnished(http, seed):
    """Give the fields of a room with a desk. Every other one is a mesh, and every third has a measured head."""
    room, uploads = _box(seed) | {"objects": [_DESK]}, []
    ear = {"name": "ear", "position": SEAT, "type": ["binaural", "omni", "ambisonic"][seed % 3]}
    if seed % 2 == 0:
        room |= {"size": None, "mesh": upload(http, box(room["size"])), "materials": {"*": room.pop("walls")}}
        uploads.append(f"/v1/meshes/{room['mesh']}")
    if seed % 3 == 0:
        ear["hrtf"] = ok(http.post("/v1/sofas", content=SMALL_HEAD), 201)["id"]
        uploads.append(f"/v1/sofas/{ear['hrtf']}")
    yield room | {"receivers": [ear]}
    for path in uploads:
        no_content(http.delete(path))


def _waves(seed):
    return {"method": "hybrid", "max_frequency": 250, "grid": "cubic" if seed % 4 == 3 else "fcc"}


def _talker(seed):
    return {"position": SOURCE, "directivity": "talker" if seed % 4 == 0 else "omni"}


def _read(response, *names):
    return [_as_array(response.http.get(f"{response.path}/{name}", params={"wait": True})) for name in names]


def _as_array(reply):
    assert reply.status_code == 200, reply.text
    return np.frombuffer(reply.content, np.uint8)
