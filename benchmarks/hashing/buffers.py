"""Nodes from one shared buffer into another, through the daemon, beside the rate of PCIe. It needs a GPU.

python -m benchmarks.hashing.buffers
"""

import hashlib
from contextlib import closing
from http.client import HTTPConnection
from timeit import timeit

import httpx
import numpy as np
from cupy.cuda import alloc_pinned_memory, runtime

from ringd.daemon.launcher import local_daemon
from ringd_client import Client

from .common import median_seconds, random_bytes

NODES = 8_000_000


def pcie_bytes_a_second(size: int) -> float:
    pinned, address = alloc_pinned_memory(size), runtime.malloc(size)
    seconds = median_seconds(lambda: runtime.memcpy(address, pinned.ptr, size, runtime.memcpyHostToDevice), 9)
    runtime.free(address)
    return size / seconds


def request_seconds(client: Client, port: int, count: int) -> dict[str, float]:
    """Return the median time of a batch with each client. They take turns, since a host's speed drifts."""
    with (
        client.upload(random_bytes(count, 65), location="shared") as nodes,
        client.create_buffer((count, 32), np.uint8, location="shared") as digests,
        httpx.Client(base_url=client.url, trust_env=False) as plain,
        closing(HTTPConnection("127.0.0.1", port)) as lean,
    ):
        path = f"/v1/hash/nodes?input={nodes.id}&output={digests.id}"

        def post_leanly() -> None:
            lean.request("POST", path)
            with lean.getresponse() as response:
                assert response.status == 204

        calls = {
            "`Client`": lambda: client.hash_nodes.into(digests)(nodes),
            "httpx": lambda: plain.post(path).raise_for_status(),
            "`http.client`": post_leanly,
        }
        rounds = [[timeit(call, number=1) for call in calls.values()] for _ in range(61)]
        for row in range(count - 1, -1, -9973):
            assert digests.array[row].tobytes() == hashlib.sha256(nodes.array[row]).digest()
    return dict(zip(calls, np.median(rounds, axis=0), strict=True))


def main() -> None:
    with local_daemon("--devices", "0") as daemon, Client(daemon.url) as client:
        name = client.devices()[0].name
        one, many = (request_seconds(client, daemon.port, count) for count in (1, NODES))
    pcie = pcie_bytes_a_second(65 * NODES)
    print(f"{name}; PCIe at {pcie / 1e9:.1f} GB/s would allow {pcie / 65e6:.0f} million nodes a second\n")
    print("| Requested with | One node, ms | 8 million, ms | Nodes per second | Against PCIe |\n|---|---|---|---|---|")
    for name, seconds in many.items():
        times, rate = f"{one[name] * 1e3:.2f} | {seconds * 1e3:.1f}", NODES / seconds
        print(f"| {name} | {times} | {rate / 1e6:.0f} million | {65 * rate / pcie:.2f}× |")


if __name__ == "__main__":
    main()
