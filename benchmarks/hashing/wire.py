"""Nodes over HTTP with the project's client, beside a bare FastAPI upload; and what the daemon's memory does.

python -m benchmarks.hashing.wire
"""

import hashlib
import http.client
import multiprocessing
import socket
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from functools import partial
from timeit import timeit

import numpy as np
import psutil
import uvicorn
from fastapi import FastAPI, Request, Response

from ringd.daemon.launcher import local_daemon
from ringd_client import Client

from .common import random_bytes

NODES = 4_000_000


def serve_bare(listener: socket.socket) -> None:
    app, arena = FastAPI(), memoryview(bytearray(65 * NODES))

    @app.post("/")
    async def upload(request: Request) -> Response:
        filled = 0
        async for chunk in request.stream():
            arena[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
        return Response(str(filled))

    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


@contextmanager
def bare_upload() -> Iterator[Callable[[], None]]:
    """Sends as many bytes as a request of `NODES`, with the leanest client at hand."""
    body = random_bytes(65 * NODES).data

    def upload() -> None:
        connection.request("POST", "/", body)
        assert int(connection.getresponse().read()) == len(body)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.get_context("spawn").Process(target=serve_bare, args=(listener,), daemon=True)
        server.start()
        with closing(http.client.HTTPConnection(*listener.getsockname())) as connection:
            yield upload
        server.terminate()


def layouts(count: int) -> dict[str, tuple]:
    data = random_bytes(65 * count)
    return {"rows": (data.reshape(count, 65),), "parts": (data[:count], *data[count:].reshape(2, count, 32))}


def hash_nodes(client: Client, arrays: tuple) -> None:
    last = b"".join(array[-1].tobytes() for array in arrays)
    assert client.hash_nodes(*arrays).array[-1].tobytes() == hashlib.sha256(last).digest()


def resident(process: psutil.Process) -> int:
    return sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as directory,
        local_daemon("--data-dir", directory) as daemon,
        Client(daemon.url) as client,
        ThreadPoolExecutor(1) as sender,
    ):
        hash_nodes(client, layouts(1000)["rows"])  # loads the kernels
        process = psutil.Process(daemon.server_pid)
        idle = resident(process)
        print(f"{client.devices()[0].name}; the idle daemon holds {idle / 1e6:.0f} MB\n")
        with bare_upload() as upload:
            calls = {name: partial(hash_nodes, client, arrays) for name, arrays in layouts(NODES).items()}
            rounds = [[timeit(call, number=1) for call in (upload, *calls.values())] for _ in range(10)]
        bare, *ours = np.median(rounds[1:], axis=0)  # interleaved, since a host's speed drifts
        print(f"bare FastAPI upload: {65 * NODES / bare / 1e9:.2f} GB/s")
        for name, seconds in zip(calls, ours, strict=True):
            rate, ratio = (65 + 32) * NODES / seconds / 1e9, (65 + 32) / 65 * bare / seconds
            print(f"{NODES:,} nodes in {name}: {seconds:.2f} s, {rate:.2f} GB/s, {ratio:.2f} x bare")
        print()
        for count in NODES, 10 * NODES:
            for name, arrays in layouts(count).items():
                sent, peak = sender.submit(hash_nodes, client, arrays), idle
                while not wait([sent], 0.005).done:
                    peak = max(peak, resident(process))
                sent.result()
                growth = (peak - idle) / (65 * count)
                print(f"{count:,} nodes in {name}: memory grows by {growth:.2f} x the request")


if __name__ == "__main__":
    main()
