"""Buffers, batches and jobs as any HTTP client sees them."""

import io
import socket
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from tests.wire import NPY, npy, ok

LOCATIONS = "device", "shared"


def arrays(response):
    """Parse the arrays of a binary response, which lie back to back."""
    assert response.status_code == 200, response.text
    body, found = io.BytesIO(response.content), []
    while body.tell() < len(response.content):
        found.append(np.load(body))
    return found


def no_content(response):
    assert response.status_code == 204, response.text
    return response


def listed(http, kind):
    return ok(http.get(f"/v1/{kind}"))["items"]


def metric(http, name):
    """The value of a metric, summed over its labels."""
    families = text_string_to_metric_families(http.get("/metrics").text)
    values = [sample.value for family in families for sample in family.samples if sample.name == name]
    assert values, f"there is no metric {name}"
    return sum(values)


def clear(http):
    """Delete all that clients have left on a daemon."""
    for kind in "jobs", "buffers", "simulations":
        for item in reversed(listed(http, kind)):
            no_content(http.delete(f"/v1/{kind}/{item['id']}"))


def post_buffer(http, shape, dtype="uint8", **spec):
    return http.post("/v1/buffers", json={"shape": shape, "dtype": np.dtype(dtype).name, **spec})


class Buffer:
    """A buffer on the daemon. As a context manager, it is deleted at the end."""

    def __init__(self, http, shape, dtype="uint8", **spec):
        self.http = http
        self.created = ok(post_buffer(http, shape, dtype, **spec), 201)
        self.id = self.created["id"]
        self.path = f"/v1/buffers/{self.id}"

    @classmethod
    def like(cls, http, array, **spec):
        return cls(http, array.shape, array.dtype, **spec)

    @classmethod
    def holding(cls, http, array, **spec):
        buffer = cls.like(http, array, **spec)
        no_content(buffer.put(array))
        return buffer

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.delete()

    @property
    def file(self):
        return Path(self.created["path"])

    def mapped(self):
        return np.memmap(self.file, self.created["dtype"], "r+", shape=tuple(self.created["shape"]))

    def put(self, array):
        return self.http.put(f"{self.path}/data", **_body(array))

    def get(self, **options):
        return self.http.get(f"{self.path}/data", **options)

    def read(self):
        (array,) = arrays(self.get())
        return array

    def delete(self):
        no_content(self.http.delete(self.path))


def batch(http, route, *inputs, into=(), headers=None, **query):
    """Post a batch. The `inputs` are either all arrays, which make the body, or all buffers."""
    if isinstance(inputs[0], Buffer):
        request, query["input"] = {"headers": {}}, [buffer.id for buffer in inputs]
    else:
        request = _body(*inputs)
    request["headers"] |= headers or {}
    return http.post(f"/v1/{route}", params={**query, "output": [buffer.id for buffer in into]}, **request)


def post_job(http, route, *inputs, **options):
    return batch(http, route, *inputs, headers={"Prefer": "respond-async"}, **options)


class Job:
    def __init__(self, http, route, *inputs, **options):
        response = post_job(http, route, *inputs, **options)
        self.http = http
        self.created = ok(response, 202)
        self.path = response.headers["Location"]

    def info(self):
        return ok(self.http.get(self.path))

    def result(self):
        return self.http.get(f"{self.path}/result")

    def delete(self):
        no_content(self.http.delete(self.path))


class Gate:
    """A buffer with a long queue of slow jobs that write its digest. Other users of it wait for `open`."""

    MESSAGE = 128 << 20
    DIGEST = bytes.fromhex("254bcc3fc4f27172636df4bf32de9f107f620d559b20d760197e452b97453917")  # of so many zeros

    def __init__(self, http):
        self.buffer, self._message = Buffer(http, [1, 32]), Buffer(http, [1, self.MESSAGE])
        self._jobs = [Job(http, "hash/sha256", self._message, into=[self.buffer]) for _ in range(64)]

    def open(self):
        first, *others = self._jobs
        for job in reversed(others):
            job.delete()
        no_content(first.result())


@contextmanager
def vanishing(http, request, *headers, body=b""):
    """A client that sends a request such as "GET /v1/info", reads nothing, and is gone when the block ends."""
    url = http.base_url
    head = "\r\n".join([f"{request} HTTP/1.1", f"Host: {url.host}:{url.port}", *headers, "", ""])
    with socket.create_connection((url.host, url.port), timeout=http.timeout.write) as connection:
        connection.sendall(head.encode() + body)
        http.get("/health/live")  # once this returns, the daemon has seen the request
        yield
    http.get("/health/live")  # and now, that its client has gone


def _body(*given):
    content, piece = b"".join(map(npy, given)), 1 << 20  # httpx is ten times slower with it whole
    return {
        "content": (content[start : start + piece] for start in range(0, len(content), piece)),
        "headers": {**NPY, "Content-Length": str(len(content))},
    }
