import hashlib
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from ringd.limits import Limits
from ringd.store import Store
from ringd.store.idempotency import LIFETIME, Key
from tests.service.geometry.shapes import obj, two_rooms
from tests.service.store.scripts import RESPONSE
from tests.wire import FOR_EVER, Sim, assert_problem, ok, wait_for

INJECT = {"type": "inject", "cell": [1, 1, 1], "amplitude": 1}
MESH = {"params": {"format": "obj", "unit": "m"}, "content": obj(two_rooms())}
CREATES = {
    "/v1/simulations": ({"json": {"shape": [4, 4, 4]}}, {"json": {"shape": [4, 4, 5]}}),
    "/v1/responses": ({"json": RESPONSE | {"duration": 0.1}}, {"json": RESPONSE | {"duration": 0.2}}),
    "/v1/meshes": (MESH, MESH | {"params": {"format": "obj", "unit": "cm"}}),
    "/v1/buffers": ({"json": {"shape": [4], "dtype": "uint8"}}, {"json": {"shape": [5], "dtype": "uint8"}}),
}


@pytest.fixture
def key():
    return {"Idempotency-Key": uuid.uuid4().hex}


@pytest.fixture
def sim(http):
    return Sim(http, shape=[4, 4, 4])


def at_once(count, request):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: request(), range(count)))


@pytest.mark.parametrize("path", CREATES)
def test_a_repeated_create_makes_one(http, key, path):
    (request, another), before = CREATES[path], len(ok(http.get(path))["items"])
    first, *repeats = at_once(4, lambda: http.post(path, headers=key, **request))
    for repeat in repeats:
        assert (ok(repeat, 201), repeat.headers["Location"]) == (ok(first, 201), first.headers["Location"])
    assert assert_problem(http.post(path, headers=key, **another), 422, *key.values())["code"] == "key_reused"
    assert len(ok(http.get(path))["items"]) == before + 1
    http.delete(first.headers["Location"]).raise_for_status()
    assert http.post(path, headers=key, **request).text == first.text
    assert len(ok(http.get(path))["items"]) == before


def test_a_body_may_be_spelled_otherwise(http, key):
    first = http.post("/v1/simulations", headers=key, json={"shape": [4, 4, 4], "damping": 0.5})
    text = '{ "damping": 5e-1, "shape": [4,4,4], "sound_speed": 343 }'
    again = http.post("/v1/simulations", headers=key | {"Content-Type": "application/json"}, content=text)
    assert ok(again, 201) == ok(first, 201)


def test_a_repeated_job_is_the_same_job(http, key):
    headers = key | {"Prefer": "respond-async"}
    first, again = at_once(2, lambda: http.post("/v1/hash/sha256", headers=headers, json={"messages": ["00"]}))
    assert ok(first, 202) == ok(again, 202)
    assert_problem(http.post("/v1/hash/sha256", headers=headers, json={"messages": ["01"]}), 422)
    assert ok(http.get(f"{again.headers['Location']}/result"))["digests"] == [hashlib.sha256(b"\0").hexdigest()]
    http.delete(first.headers["Location"])


def test_a_repeated_command_takes_effect_once_on_each_simulation(http, key, sim):
    for each in (sim, Sim(http, shape=[4, 4, 4])):
        path = f"{each.path}/commands"
        assert (
            len({reply.text for reply in at_once(4, lambda path=path: http.post(path, headers=key, json=INJECT))}) == 1
        )
        assert_problem(http.post(path, headers=key, json=INJECT | {"amplitude": 2}), 422)
        assert each.field().sum() == 1


def test_a_refused_request_leaves_its_key_free(http, key, sim):
    path, removal = f"{sim.path}/commands", {"type": "set_source", "name": "hum", "signal": None}
    assert_problem(http.post(path, headers=key, json=INJECT | {"cell": [9, 9, 9]}), 422, "cell")
    assert_problem(http.post(path, headers=key, json=removal), 404, "hum")
    sim.do("set_source", name="hum", cell=[1, 1, 1], signal={"type": "sine", "frequency": 50})
    assert ok(http.post(path, headers=key, json=removal)) == ok(http.post(path, headers=key, json=removal))


@pytest.mark.parametrize(("steps", "release", "status"), [(50, "resume", 200), (FOR_EVER, "cancel", 409)])
def test_repeats_wait_for_the_same_run(http, key, sim, steps, release, status):
    def run(**params):
        return http.post(f"{sim.path}/commands", headers=key, json={"type": "run", "steps": steps}, params=params)

    sim.do("pause")
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(run, wait="true") for _ in range(3)]
        assert wait_for(lambda: sim.info()["steps_remaining"]) == ok(run())["steps_remaining"] == steps
        sim.do(release)
        answers = [ok(future.result(), status) for future in waiting]
    assert answers == [ok(run(wait="true"), status)] * 3
    assert sim.info()["steps_remaining"] == 0


def test_a_websocket_answers_a_repeat_in_its_turn(http, sim):
    with sim.socket() as socket:
        socket.send(**INJECT, idempotency_key="a", request_id=1)
        socket.send("move_source", name="nobody", cell=[0, 0, 0], request_id=2)
        socket.send(**INJECT, idempotency_key="a", request_id=3)
        socket.send("ping", idempotency_key="a", request_id=4)
        first, _, again, other = replies = [socket.receive() for _ in range(4)]
    assert [reply.pop("request_id") for reply in replies] == [1, 2, 3, 4]
    assert first == again and other["code"] == "key_reused"
    assert ok(http.post(f"{sim.path}/commands", headers={"Idempotency-Key": "a"}, json=INJECT)) == first
    assert sim.field().sum() == 1


@pytest.mark.parametrize("name", ["", "k" * 257])
def test_a_key_of_a_bad_length_is_refused(http, name):
    assert_problem(http.post("/v1/simulations", headers={"Idempotency-Key": name}, json={"shape": [4, 4, 4]}), 422)


def test_a_key_lasts_a_day(tmp_path, monkeypatch):
    store, key, began = Store(tmp_path, Limits()), Key.of("/path", "name", "body"), time.time()
    store.keys.keep(key, "answer")
    for age, lasts in ((LIFETIME - 60, True), (LIFETIME + 60, False), (0, False)):
        monkeypatch.setattr(time, "time", lambda age=age: began + age)
        store.keys.expire()
        assert bool(store.keys.first(key)) == lasts
    store.close()
