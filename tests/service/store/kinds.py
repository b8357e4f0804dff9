"""A small room of every kind that the store keeps, beyond the plain ones of `scripts`.

Each function takes the ids from `upload_files`, which the rooms outlive.
"""

from tests.service.direction.sofa_files import SMALL_HEAD, loudspeaker
from tests.service.geometry.shapes import box, dxf, obj
from tests.wire import ok

SIZE, SOURCE, SEAT = [2.4, 2, 1.8], [0.6, 0.7, 0.9], [1.7, 1.3, 1]
NAME = 'Saal "Ü" 厅'
WALL = {"absorption": {"125": 0.3, "1000": 0.5}, "scattering": {"125": 0.2, "1000": 0.6}}
FILES = {
    "room": ("meshes", {"format": "dxf", "unit": "m"}, dxf(box(SIZE))),
    "stool": ("meshes", {"format": "obj", "unit": "m"}, obj(box([0.4, 0.4, 0.4]))),
    "head": ("sofas", {}, SMALL_HEAD),
    "speaker": ("sofas", {}, loudspeaker()),
}
_TONES = {"axis": "z", "position": 1, "frequencies": [90]}
_PARAMETERS = {"axis": "z", "position": 1, "parameters": ["t30", "g"], "spacing": 1}
_WAVES = {"max_frequency": 300}
_RAYS = {"rays": 3000, "bandwidth": 1500, "seed": 5}


def upload_files(http):
    return {
        name: ok(http.post(f"/v1/{kind}", params=query | {"name": NAME}, content=file), 201)["id"]
        for name, (kind, query, file) in FILES.items()
    }


def delete_files(http, ids):
    for name, id in ids.items():
        assert http.delete(f"/v1/{FILES[name][0]}/{id}").status_code in (204, 404)  # if a kill took the first answer


def responses(ids):
    """Return the body of a response by each method."""
    talker, speaker = ({"position": SOURCE, "facing": [1, 1, 0], "directivity": kind} for kind in _directivities(ids))
    bodies = {
        "wave": _box(ids) | _WAVES | {"grid": "fcc", "source": talker, "maps": [_TONES], "keep_field": False},
        "geometric": _drawn(ids) | _RAYS | {"source": speaker, "maps": [_PARAMETERS]},
        "hybrid": _drawn(ids) | _WAVES | _RAYS | {"source": speaker, "maps": [_TONES, _PARAMETERS]},
    }
    return {method: body | {"method": method, "duration": 0.25} for method, body in bodies.items()}


def simulations(ids):
    """Return the body of a simulation by each method."""
    return {
        "wave": _box(ids) | _WAVES | {"grid": "fcc"},
        "hybrid": _drawn(ids) | _WAVES | _RAYS | {"method": "hybrid"},
    }


def start_sources(sim, ids):
    for name, directivity, frequency in zip(("voice", "hum"), _directivities(ids), (110, 250), strict=True):
        signal = {"type": "sine", "frequency": frequency}
        sim.do("set_source", name=name, position=SOURCE, facing=[0, 1, 0], directivity=directivity, signal=signal)


def read_results(http, id):
    """Wait for a response, and return its answer to each route of results that it has."""
    path = f"/v1/responses/{id}"
    maps = {f"maps/{number}": {} for number, _ in enumerate(ok(http.get(path))["maps"])}
    return {
        name: http.get(f"{path}/{name}", params={"wait": True, **query}).raise_for_status()
        for name, query in {"response": {"sample_rate": 4000}, "acoustics": {}, **maps}.items()
    }


def _directivities(ids):
    return "talker", {"sofa": ids["speaker"]}


def _box(ids):
    porous = {"porous": {"thickness": 0.1, "flow_resistivity": 10_000, "gap": 0.2}}
    impedance = {"impedance": {"frequencies": [63, 125, 250], "real": [2, 2, 2], "imag": [-12, -6, -3]}}
    walls = dict.fromkeys(("x1", "y0", "y1", "z0"), WALL) | {"z1": porous, "x0": impedance}
    return {"size": SIZE, "walls": walls, **_contents(ids)}


def _drawn(ids):
    return {"mesh": ids["room"], "materials": {"*": WALL, "floor": {"material": "carpet"}}, **_contents(ids)}


def _contents(ids):
    screen = [[1.2, 0.05, 0.05], [1.2, 0.5, 0.05], [1.2, 0.5, 1], [1.2, 0.05, 1]]
    return {
        "name": NAME,
        "receivers": [
            {"name": "near", "position": SEAT, "type": "binaural", "hrtf": ids["head"], "facing": [-1, 0, 0]},
            {"name": "sphere", "position": [1.6, 1, 1.1], "type": "ambisonic"},
        ],
        "objects": [
            {"name": "door", "polygon": screen, "wall": "rigid"},
            {"name": "chest", "box": [[0.1, 1.5, 0], [0.6, 1.9, 0.4]], "rotation": 10, "wall": WALL},
            {"name": "stool", "mesh": ids["stool"], "position": [1.9, 0.1, 0], "wall": WALL},
        ],
    }
