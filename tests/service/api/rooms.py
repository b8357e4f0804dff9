"""Strategies for small rooms and their commands, which are mostly valid and often at an edge.

What Schemathesis draws from the schema seldom has a place inside its room, or an id that exists. These reach the
solvers. `ids` are those of `kinds.upload_files`.
"""

from hypothesis import strategies as st

from tests.service.store.kinds import SEAT, SIZE, SOURCE, WALL


def one(*values):
    return st.sampled_from(values)


def fields(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


PLACES = one(SEAT, [1.2, 1.6, 0.3], [2.39, 1.99, 1.79], [1.2, 1, 1e-6], SOURCE, [0.6, 0.7, 0.901], [0, 0, 0])
AIMS = {"facing": one([0, 1, 0], [0, 0, -1], [1e-20, 0, 0], [3e38, 3e38, 0]), "up": one([0, 1, 1], [1, 2, 1e-9])}
WALLS = one(
    WALL,
    "rigid",
    "anechoic",
    "pressure_release",
    {"absorption": 0, "scattering": 1},
    {"absorption": 1, "scattering": 0},
    {"admittance": 1e6},
    {"material": "carpet"},
    {"absorption": {"100": 0.01, "160": 0.95, "20000": 0}},
    {"porous": {"thickness": 0.01, "flow_resistivity": 1e6}},
    {"porous": {"thickness": 0.05, "flow_resistivity": 5000, "gap": 0.5}},
    {"impedance": {"frequencies": [100], "real": [0.01], "imag": [-30]}},
)
NAMES = "ear", 'a "b", 厅'
FIRST_COMMAND = {
    "type": "set_source",
    "name": "voice",
    "position": SOURCE,
    "signal": {"type": "samples", "values": [1, -1], "sample_rate": 8000},
}
_PLANE = {"axis": one("z", "x"), "position": one(1, 0, 1.8)}
_TONES = fields(_PLANE | {"frequencies": one([90], [1, 100])})
_PARAMETERS = fields(_PLANE | {"parameters": one(["g"], ["sti", "t30"], ["edt", "d50"]), "spacing": one(1, 3, 1e6)})


def directivities(ids):
    return one("talker", "cardioid", "omni", {"piston": 1e-30}, {"piston": 2}, {"sofa": ids["speaker"]})


def receivers(ids):
    types = one(
        {},
        {"type": "binaural"},
        {"type": "binaural", "hrtf": ids["head"]},
        {"type": "ambisonic", "order": 2},
        {"type": "cardioid"},
        {"type": "figure8"},
    )
    receiver = st.builds(dict.__or__, fields({"position": PLACES}, **AIMS), types)
    return st.lists(receiver, min_size=1, max_size=2).map(_named(NAMES))


def objects(ids):
    shapes = one(
        {"box": [[0, 0, 0], [0.4, 0.4, 1.8]]},
        {"box": [[1, -1, -1], [1.002, 3, 3]], "rotation": 1e-3},
        {"box": [[2, 0.1, 0.1], [3, 0.5, 0.5]], "rotation": 45},
        {"polygon": [[0, 0, 0], [2.4, 0, 0], [2.4, 2, 0], [0, 2, 0]]},
        {"polygon": [[1, 0, 0], [1, 2, 0], [1.1, 1, 1.8]]},
        {"mesh": ids["stool"], "position": [1.9, 0.1, 0], "rotation": 90},
    )
    return st.lists(st.builds(dict.__or__, shapes, fields({"wall": WALLS})), max_size=2).map(_named(("door", "desk")))


@st.composite
def rooms(draw, ids, method):
    """Draw the fields that simulations and responses share."""
    wall = draw(WALLS)
    room = draw(one({"size": SIZE, "walls": wall}, {"mesh": ids["room"], "materials": {"*": wall}}))
    room |= draw(fields({"receivers": receivers(ids)}, objects=objects(ids), sound_speed=one(150, 1500)))
    if method != "geometric":
        room |= draw(fields({"max_frequency": one(250, 120)}, grid=one("fcc", "cubic"), fit_grid=st.booleans()))
    if method != "wave":
        air = one(False, {"temperature": -70, "humidity": 0, "pressure": 20})
        rays = {"rays": one(300, 1), "bandwidth": one(1500, 12_000, 260, 50)}
        room |= draw(fields(rays, image_order=one(0, 4), seed=one(-(2**53) + 1), air=air))
    return room | {"method": method}


@st.composite
def responses(draw, ids, method, maps=True):
    source = one(SOURCE) | fields(
        {"position": one(SOURCE, [0.1, 1.9, 0], [2.39, 0.01, 1.79]), "directivity": directivities(ids)}, **AIMS
    )
    kinds = {"wave": _TONES, "geometric": _PARAMETERS, "hybrid": _TONES | _PARAMETERS}[method]
    planes = st.lists(kinds, min_size=int(maps), max_size=int(maps))
    more = {"source": source, "duration": one(0.15, 0.011, 1e-4), "maps": planes}
    return draw(rooms(ids, method)) | draw(fields(more))


@st.composite
def batches(draw, ids, method):
    room = draw(responses(ids, method, maps=False))
    targets = one(0.05, 0.01) if method == "wave" else one(0.2, 0.01, 1)  # `wave` cannot ask for few rays
    own = fields(seed=one(1, 2**53 - 1), source=PLACES, target_t30=targets)
    return room | draw(fields({"rooms": st.lists(own, min_size=1, max_size=2), "sample_rate": one(8000, 1, 44_100)}))


def commands(ids):
    signals = one(
        {"type": "sine", "frequency": 45},
        {"type": "ricker", "frequency": 1000, "delay": 0},
        {"type": "gaussian", "width": 1e-9},
        {"type": "samples", "values": []},
        {"type": "samples", "values": [1, -1, 0.5], "sample_rate": 1},
        {"type": "samples", "values": [1, -1, 0.5], "sample_rate": 1e6},
        None,
    )
    voice = {"name": one("voice")}
    starts = voice | {"type": one("set_source"), "position": PLACES, "signal": signals}
    moves = fields(position=PLACES, **AIMS).filter(bool)
    return st.one_of(
        fields(starts, directivity=directivities(ids), **AIMS),
        fields(voice | {"type": one("feed"), "values": one([], [1, -1] * 50)}),
        st.builds(dict.__or__, fields(voice | {"type": one("move_source")}), moves),
        st.builds(dict.__or__, fields({"type": one("move_receiver"), "name": one(*NAMES)}), moves),
        fields({"type": one("set_wall"), "name": one("z0", "door", "floor"), "wall": WALLS | one("transparent")}),
    )


_SPEECH = {"speech": one(60, 0, 140), "noise": one([40] * 7, [0] * 7)}
QUERIES = {  # by a result's route
    "response": fields(sample_rate=one(8000, 1, 44_100), receiver=one(*NAMES)),
    "acoustics": fields(bands=one("third"), **_SPEECH),
    "decay": fields(bands=one("third"), receiver=one(*NAMES)),
    "spectrum": fields({"step": one(10, 1e6)}, receiver=one(*NAMES)),
    "modes": fields(),
    "maps/{n}": fields() | fields(frequency=one(90), parameter=one("sti", "g"), **_SPEECH),
    "auralize": fields({"receiver": one(*NAMES)}),
}


def _named(names):
    return lambda items: [item | {"name": name} for name, item in zip(names, items, strict=False)]
