"""The API as any HTTP client sees it, without `ringd_client`."""

import io
import json
import time

import numpy as np
from websockets.sync.client import connect

NPY = {"Content-Type": "application/x-npy"}
FOR_EVER = 10**14


def npy(*arrays):
    file = io.BytesIO()
    for array in arrays:
        np.save(file, array)
    return file.getvalue()


def npy_header(shape, dtype="|u1"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
    return file.getvalue()


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def ok(response, status=200):
    assert response.status_code == status, response.text
    return strict_json(response.text)


def assert_problem(response, status, *words):
    problem = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert problem["status"] == status and problem["code"] and problem["title"]
    for word in words:
        assert word in problem["detail"]
    return problem


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
    return result


class Sim:
    def __init__(self, http, **spec):
        self.http = http
        self.created = ok(http.post("/v1/simulations", json=spec), 201)
        self.dt = self.created["dt"]
        self.path = f"/v1/simulations/{self.created['id']}"

    def info(self):
        return ok(self.http.get(self.path))

    def post(self, type, wait=False, **fields):
        params = {"wait": "true"} if wait else {}
        return self.http.post(f"{self.path}/commands", json={"type": type, **fields}, params=params)

    def do(self, type, **fields):
        return ok(self.post(type, **fields))

    def run(self, steps):
        return self.do("run", steps=steps, wait=True)

    def get(self, name, **params):
        """An array and its step."""
        response = self.http.get(f"{self.path}/{name}", params=params)
        assert response.status_code == 200, response.text
        return np.load(io.BytesIO(response.content)), int(response.headers["Ringd-Step"])

    def field(self):
        return self.get("field")[0]

    def receivers(self):
        return self.get("receivers")[0]

    def put(self, array):
        return self.http.put(f"{self.path}/field", content=npy(array), headers=NPY)

    def set_field(self, array):
        response = self.put(array)
        assert response.status_code == 204, response.text

    def delete(self):
        assert self.http.delete(self.path).status_code == 204

    def socket(self, **options):
        return Socket(str(self.http.base_url.copy_with(scheme="ws", path=f"{self.path}/ws")), **options)


class Socket:
    def __init__(self, url, **options):
        self._connecting = connect(url, proxy=None, **options)

    def __enter__(self):
        self.raw = self._connecting.__enter__()
        self.first = self.receive()
        return self

    def __exit__(self, *failure):
        self._connecting.__exit__(*failure)

    def send(self, type, **fields):
        self.raw.send(json.dumps({"type": type, **fields}))

    def receive(self):
        """The next event; one that announces an array has it under "array"."""
        event = strict_json(self.raw.recv(timeout=30))
        if event["type"] in ("samples", "slice"):
            event["array"] = np.load(io.BytesIO(self.raw.recv(timeout=30)))
        return event

    def until(self, type):
        """The events up to and including the next of that type."""
        events = [self.receive()]
        while events[-1]["type"] != type:
            events.append(self.receive())
        return events

    def rest(self):
        return [strict_json(text) for text in self.raw]
