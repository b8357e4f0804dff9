"""Simulations that note what was done to them and at which step, so that an undisturbed twin can follow."""

import io

import numpy as np

from tests.service.geometry.shapes import obj, two_rooms
from tests.wire import Sim, ok

EARS = [{"name": "near", "position": [0.31, 0.52, 0.43]}, {"name": "far", "cell": [11, 4, 5]}]
BOX = {
    "shape": [13, 10, 9],
    "cell_size": 0.1,
    "receivers": EARS,
    "walls": {"x0": {"absorption": {"125": 0.2, "500": 0.6}}},
}
ROOMS = {"cell_size": 0.1, "receivers": EARS, "materials": {"*": {"absorption": {"125": 0.3, "250": 0.1}}}}
FCC_ROOMS = ROOMS | {"grid": "fcc", "receivers": [EARS[0], {"name": "far", "position": [1.15, 0.45, 0.55]}]}
RESPONSE = {
    "size": [2, 1.5, 1],
    "max_frequency": 250,
    "walls": {"absorption": 0.2},
    "source": [0.5, 0.4, 0.3],
    "receivers": [{"name": "ear", "position": [1.4, 1.1, 0.6]}],
    "maps": [{"axis": "z", "position": 0.5, "frequencies": [60, 90]}],
}
_WALLS = "rigid", "anechoic", {"admittance": 0.05}, {"absorption": {"63": 0.5, "250": 0.15}}


def upload_rooms(http):
    return ok(http.post("/v1/meshes", params={"format": "obj", "unit": "m"}, content=obj(two_rooms())), 201)


def crowd(count):
    """Receivers whose samples soon fill a file."""
    return [*EARS, *({"name": f"{n}", "cell": [n % 13, n % 10, n % 9]} for n in range(count))]


class Response(Sim):
    def __init__(self, http, **spec):
        self.http, self.created = http, ok(http.post("/v1/responses", json=spec), 201)
        self.path = f"/v1/simulations/{self.created['id']}"

    def results(self):
        names = "response", "maps/0"
        answers = [self.http.get(f"{self.path}/{name}", params={"wait": "true"}).raise_for_status() for name in names]
        return [np.load(io.BytesIO(answer.content)) for answer in answers]


class Scripted(Sim):
    def __init__(self, http, **spec):
        super().__init__(http, **spec)
        self.spec, self.script, self.has_door = spec, [], "door" in self.created["surfaces"]
        self._step = self._command_id = 0

    def info(self):
        return self._seen(super().info())

    def do(self, type, **fields):
        reply = self._seen(super().do(type, **fields))
        if "command_id" in reply:
            assert reply["command_id"] > self._command_id
            self._command_id = reply["command_id"]
        if type in ("inject", "set_source", "feed", "move_source", "move_receiver", "set_wall"):
            self.script.append((reply["step"], type, fields))
        return reply

    def get(self, name, **params):
        array, step = super().get(name, **params)
        self._seen({"step": step + array.shape[1] if name == "receivers" else step})
        return array, step

    def set_field(self, array):
        super().set_field(array)
        self.script.append((self.info()["step"], "field", array))

    def play_all(self, rng):
        """Start a source of each kind, for `improvise` to steer."""
        tape = {"type": "samples", "values": rng.normal(size=300).tolist(), "sample_rate": 2500}
        self.do("set_source", name="tape", position=self._place(rng), signal=tape)
        self.do("set_source", name="tone", position=self._place(rng), signal={"type": "sine", "frequency": 110})

    def improvise(self, rng):
        """Do one thing of any kind."""
        place, source = self._place(rng), str(rng.choice(["tape", "tone"]))
        match rng.integers(13):
            case 0:
                self.do("inject", position=place, amplitude=rng.normal(), mode=str(rng.choice(["rest", "kick"])))
            case 1:
                self.do("set_source", name="pulse", position=place, signal={"type": "ricker", "frequency": 200})
                if rng.integers(2):
                    self.do("set_source", name="pulse", signal=None)
            case 2:
                self.do("feed", name="tape", values=rng.normal(size=rng.integers(1, 400)).tolist())
            case 3:
                self.do("move_source", name=source, position=place)
            case 4:
                self.do("move_receiver", name="near", position=place, facing=rng.normal(size=3).tolist())
            case 5:
                name, walls = ("door", (*_WALLS, *["transparent"] * 3)) if self.has_door else ("y1", _WALLS)
                self.do("set_wall", name=name, wall=walls[rng.integers(len(walls))])
            case 6:
                self.do("pause")
                shape = [2] * rng.integers(2) + self.created["shape"]
                if not rng.integers(3) and self.created["grid"] == "cubic":
                    self.set_field(rng.normal(size=shape).astype(np.float32))
                self.do("resume")
            case 7:
                self.do("cancel")
                self.do("run", steps=int(rng.integers(1, 200)), wait=bool(rng.integers(2)))
            case 8:
                self.get(str(rng.choice(["field", "slice", "receivers"])))
            case 9:
                self.do(str(rng.choice(["ping", "get_progress"])))
            case 10:
                assert self.post("move_source", name="nobody", position=place).status_code == 404
            case _ if self.info()["steps_remaining"] < 500:
                self.do("run", steps=int(rng.integers(100, 600)), speed=0.3)

    def assert_undisturbed(self, http, **spec):
        """Do the same at the same steps to a twin, which meets no restart, and compare the two at rest."""
        twin, step = Sim(http, **self.spec | spec), 0
        field, last = self.get("field")
        for at, type, fields in [*self.script, (last, "ping", {})]:
            if at > step:
                step = twin.run(at - step)["step"]
            twin.set_field(fields) if type == "field" else twin.do(type, **fields)
        assert field.any() and field.tobytes() == twin.field().tobytes()
        (ours, first), (theirs, their_first) = self.get("receivers"), twin.get("receivers")
        assert (first, ours.shape) == (their_first, theirs.shape) and ours.tobytes() == theirs.tobytes()
        assert self.info()["walls"] == twin.info()["walls"] and self.info()["materials"] == twin.info()["materials"]
        twin.delete()

    def _seen(self, reply):
        assert reply["step"] >= self._step, "the step went back"
        self._step = reply["step"]
        return reply

    @staticmethod
    def _place(rng):
        return rng.uniform(0.15, 0.8, 3).tolist()
