"""A request that succeeds, for every route. Generated input alone seldom gets past the first check."""

import numpy as np

from ringd.export.wav import wav_bytes
from tests.service.direction.sofa_files import SMALL_HEAD
from tests.wire import npy, ok

JSON, NPY, RAW = "application/json", "application/x-npy", "application/octet-stream"
HASH = "ab" * 32
EAR = {"name": "ear", "position": [0.2, 0.2, 0.2]}
ROOM = {"size": [0.4, 0.4, 0.4], "cell_size": 0.1, "receivers": [EAR]}
RESPONSE = ROOM | {
    "source": [0.1, 0.1, 0.1],
    "duration": 0.1,
    "maps": [{"axis": "z", "position": 0.2, "frequencies": [100]}],
}
BUFFER = {"shape": [4], "dtype": "float32"}
TETRAHEDRON = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
_RESULTS = {"response", "acoustics", "decay", "spectrum", "modes", "maps", "auralize"}
_CLICK = wav_bytes(np.ones((1, 4), np.float32), 8000)
_FLOATS = {JSON: {"real": [[1, 2], [3, 4]]}, NPY: npy(np.ones((2, 2), np.float32))}


def _bytes(*shape):
    return npy(np.zeros(shape, np.uint8))


BODIES = {  # by operation, then by media type
    "create_simulation": {JSON: ROOM},
    "estimate_simulation": {JSON: RESPONSE},
    "respond_in_rooms": {
        JSON: {
            "rooms": [{"size": [3, 3, 3], "source": [1, 1, 1], "receivers": [{"name": "a", "position": [2, 2, 2]}]}],
            "sample_rate": 8000,
            "duration": 0.02,
            "method": "geometric",
        }
    },
    "create_response": {JSON: RESPONSE},
    "send_command": {JSON: {"type": "run", "steps": 1}},
    "put_field": {NPY: npy(np.ones((4, 4, 4)))},
    "upload_mesh": {RAW: TETRAHEDRON},
    "upload_sofa": {RAW: SMALL_HEAD},
    "create_buffer": {JSON: BUFFER},
    "put_buffer_data": {NPY: npy(np.ones(4, np.float32)), RAW: bytes(16)},
    "hash_sha256": {JSON: {"messages": [HASH]}, NPY: _bytes(2, 32), RAW: bytes(64)},
    "hash_nodes": {JSON: {"levels": [0], "left": [HASH], "right": [HASH]}, NPY: _bytes(1, 65), RAW: bytes(65)},
    "hash_twigs": {JSON: {"l1": [[HASH] * 4], "left_roots": [HASH]}, NPY: _bytes(1, 4, 32) + _bytes(1, 32)},
    "merkle": {JSON: {"scheme": "qmdb", "leaves": [HASH], "prove": [0]}, NPY: _bytes(2, 32), RAW: bytes(64)},
    **{f"auralize{path}": {"audio/wav": _CLICK} for path in ("", "_of_response")},
    "transform": _FLOATS,
    "convolve": {JSON: {"a": [[1, 2, 3]], "b": [[1, 1], [1, -1]]}, NPY: 2 * _FLOATS[NPY]},
    **{f"{name}{many}": _FLOATS for name in ("fft", "ifft", "rfft", "irfft") for many in ("", "n")},
}


def query(operation, media_type):
    match operation:
        case "upload_mesh":
            return {"format": "obj", "unit": "m"}
        case "get_mesh_section":
            return {"axis": "z", "position": 0.5}
        case "hash_sha256" if media_type == RAW:
            return {"length": 32}
        case "merkle" if media_type != JSON:
            return {"scheme": "bitcoin"}
    return {}


def create_subject(http, path):
    """The id of a new resource that the route can act on."""

    def create(route, status=201, **request):
        return ok(http.post(f"/v1/{route}", **request), status)["id"]

    match path.split("/")[2:]:
        case ["meshes", *_]:
            return create("meshes", content=TETRAHEDRON, params=query("upload_mesh", RAW))
        case ["sofas", *_]:
            return create("sofas", content=SMALL_HEAD)
        case ["buffers", *_]:
            return create("buffers", json=BUFFER)
        case ["jobs", *_]:
            return create("transform", 202, json=_FLOATS[JSON], headers={"Prefer": "respond-async"})
        case [kind, *rest] if kind == "responses" or _RESULTS.intersection(rest):
            id = create("responses", json=RESPONSE)
            http.get(f"/v1/simulations/{id}/response", params={"wait": True}).raise_for_status()
            return id
    id = create("simulations", json=ROOM)
    tape = {"type": "set_source", "name": "tape", "cell": [1, 1, 1], "signal": {"type": "samples", "values": [1]}}
    ending = [{"type": "terminate"}] if path.endswith("/events") else []  # or the response would never end
    for command in (tape, {"type": "run", "steps": 3}, *ending):
        ok(http.post(f"/v1/simulations/{id}/commands", json=command, params={"wait": True}))
    return id
