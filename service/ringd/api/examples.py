"""The example requests that `/docs` fills in. Each one runs as it is, given the id of a resource where it needs one."""

from typing import Any

_HASH = "0123456789abcdef" * 4
_ROOM = {
    "size": [5, 4, 3],
    "cell_size": 0.1,
    "walls": {"absorption": 0.2},
    "receivers": [{"name": "ear", "position": [3.5, 2.5, 1.2]}],
}
_RESPONSE = _ROOM | {
    "source": [1, 1, 1.5],
    "duration": 0.5,
    "maps": [{"axis": "z", "position": 1.2, "frequencies": [100]}],
}
_FULL_BAND = {
    "size": [5, 4, 3],
    "walls": {"absorption": 0.2, "scattering": 0.3},
    "source": [1, 1, 1.5],
    "receivers": _ROOM["receivers"],
    "duration": 0.5,
}
_FACE_CENTRED = {
    **{field: _RESPONSE[field] for field in ("size", "source", "receivers", "duration")},
    "name": "thirds on the face-centred grid",
    "walls": {"absorption": {"100": 0.15, "125": 0.2, "160": 0.25, "200": 0.3}},
    "grid": "fcc",
    "max_frequency": 200,
    "fit_grid": True,
    "keep_field": False,
}
_TRACING = {"method": "geometric", "bandwidth": 12_000, "rays": 50_000, "image_order": 2, "seed": 1, "air": False}
_HEAD = {"name": "head", "position": [3.5, 2.5, 1.2], "type": "binaural", "facing": [-5, -3, 0]}
_DIRECTIONAL = _FULL_BAND | {
    "method": "geometric",
    "source": {"position": [1, 1, 1.5], "facing": [1, 1, 0], "directivity": "talker"},
    "receivers": [
        _HEAD,
        {"name": "sphere", "position": [3.5, 2.5, 1.2], "type": "ambisonic", "order": 3},
    ],
}
_WALK = {
    "size": [5, 4, 3],
    "method": "hybrid",
    "walls": {"absorption": 0.2},
    "receivers": [_HEAD],
}
_PARAMETER_MAP = {"axis": "z", "position": 1.2, "parameters": ["sti", "t30"], "spacing": 1}
_POROUS = {"porous": {"thickness": 0.1, "flow_resistivity": 10_000, "gap": 0.05}}
_ABSORBERS = {
    "z1": _POROUS,
    "x0": {"impedance": {"frequencies": [63, 125, 250, 500], "real": [2, 2, 2, 2], "imag": [-12, -6, -3, -1.5]}},
}
_OBJECTS = [
    {"name": "trap", "box": [[0, 0, 0], [0.4, 0.4, 3]], "wall": _POROUS},
    {"name": "rug", "polygon": [[1, 1, 0], [4, 1, 0], [4, 3, 0], [1, 3, 0]], "wall": {"material": "carpet"}},
]
_COMMANDS: list[dict[str, Any]] = [
    {"type": "run", "steps": 100},
    {"type": "inject", "position": [0.3] * 3, "amplitude": 1},
    {"type": "set_source", "name": "speaker", "position": [0.3] * 3, "signal": {"type": "ricker", "frequency": 150}},
    {"type": "set_wall", "name": "z1", "wall": {"absorption": 0.5}},
    *({"type": name} for name in ("pause", "resume", "cancel", "get_progress", "ping")),
]
_REAL = {"real": [[1, 2, 3, 4], [0, 1, 0, -1]]}
_COMPLEX = _REAL | {"imag": [[0, 0, 0, 0], [0, 1, 1, 0]]}

# JSON bodies, by operation id and then by the example's name.
BODIES: dict[str, dict[str, Any]] = {
    "create_simulation": {"room": _ROOM, "grid": {"shape": [64, 64, 64]}, "full band": _WALK},
    "estimate_simulation": {"room": _ROOM | {"duration": 0.5}, "absorbers": _ROOM | {"walls": _ABSORBERS}},
    "create_response": {
        "room": _RESPONSE,
        "map": _FULL_BAND | {"method": "geometric", "maps": [_PARAMETER_MAP]},
        "objects": _RESPONSE | {"objects": _OBJECTS},
        **{method: _FULL_BAND | {"method": method} for method in ("hybrid", "geometric")},
        "directional": _DIRECTIONAL,
        "fcc": _FACE_CENTRED,
        "rays": _FULL_BAND | _TRACING,
    },
    "respond_in_rooms": {
        "boxes": {
            "rooms": [{"size": [5, 4, 3], "target_t30": 0.3}, {"size": [6, 5, 3], "walls": {"absorption": 0.3}}],
            "sample_rate": 16_000,
            **{field: _DIRECTIONAL[field] for field in ("method", "duration")},
            **{field: _FULL_BAND[field] for field in ("source", "receivers")},
        }
    },
    "send_command": {command["type"]: command for command in _COMMANDS},
    "create_buffer": {"floats": {"shape": [4, 1024], "dtype": "float32"}},
    "hash_sha256": {"text": {"messages": ["abc"], "encoding": "utf8"}, "hex": {"messages": [_HASH]}},
    "hash_nodes": {"node": {"levels": [0], "left": [_HASH], "right": [_HASH]}},
    "hash_twigs": {"twig": {"l1": [[_HASH] * 4], "left_roots": [_HASH]}},
    "merkle": {
        "messages": {"scheme": "rfc6962", "messages": ["a", "b", "c"], "encoding": "utf8", "prove": [1]},
        "leaves": {"scheme": "bitcoin", "leaves": [_HASH]},
        "consistency": {"scheme": "rfc6962", "messages": list("abcde"), "encoding": "utf8", "consistent_with": [3]},
        "levels": {"scheme": "bittorrent_v2", "leaves": [_HASH] * 5, "leaf_level": 2, "level": 3},
    },
    "transform": {"real": _REAL | {"scale": 2, "bias": 1}},
    "convolve": {"smoothing": {"a": _REAL["real"], "b": [0.5, 0.5]}},
    **{name: {"real": _REAL, "scaled": _REAL | {"scale": 0.5}} for name in ("rfft", "rfftn")},
    **{
        name: {"complex": _COMPLEX, "scaled": _COMPLEX | {"scale": 0.5}}
        for name in ("fft", "fftn", "ifft", "ifftn", "irfft", "irfftn")
    },
}

# Parameters that a request needs, by operation id.
PARAMETERS: dict[str, dict[str, Any]] = {
    "upload_mesh": {"format": "obj", "unit": "m"},
    "get_mesh_section": {"axis": "z", "position": 1.2},
    "get_map": {"n": 0},
    "get_map_of_response": {"n": 0},
}
