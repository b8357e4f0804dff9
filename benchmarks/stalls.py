"""How long the largest JSON holds up other requests.

While one request of 16 MiB is served, a second client asks for `/health/live` again and again. The figure is the most
CPU time that the server spent during one of those, which unlike wall time does not depend on the machine's load.

python -m benchmarks.stalls
"""

import ctypes
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import httpx

from ringd.daemon.launcher import local_daemon

SIZE = 16 << 20


def filled(template: str, member: str, size: int = SIZE) -> bytes:
    """`template`, with as many members in place of its `@` as fit."""
    return template.replace("@", ",".join([member] * ((size - len(template)) // (len(member) + 1)))).encode()


def cpu_clock(pid: int) -> Callable[[], float]:
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return lambda: time.clock_gettime(clock.value)


def main() -> None:
    with (
        local_daemon() as daemon,
        httpx.Client(base_url=daemon.url, trust_env=False, timeout=600) as http,
        ThreadPoolExecutor() as threads,
    ):
        spent = cpu_clock(daemon.server_pid)
        commands = f"/v1/simulations/{http.post('/v1/simulations', json={'shape': [8, 8, 8]}).json()['id']}/commands"
        source = '{"type": "set_source", "name": "a", "cell": [1, 1, 1], "signal": {"type": "samples", "values": [@]}}'
        cases = {
            "a recording": (commands, filled(source, "0.123456789")),
            "a recording of zeros": (commands, filled(source, "0")),
            "messages to hash": ("/v1/hash/sha256", filled('{"messages": [@]}', f'"{"ab" * 40}"')),
            "leaves of a tree": ("/v1/merkle", filled('{"scheme": "ssz", "leaves": [@]}', f'"{"ab" * 32}"')),
            "an array": ("/v1/transform", filled('{"real": [@]}', "0.123456789", SIZE // 2)),
            "refused: zeros": ("/v1/fft/fft", filled('{"real": [@]}', "0")),
            "refused: empty lists": ("/v1/fft/fft", filled('{"real": [@]}', "[]")),
            "refused: empty objects": ("/v1/simulations", filled('{"receivers": [@]}', "{}")),
            "refused: a long shape": ("/v1/simulations", filled('{"shape": [@]}', "1")),
            "refused: empty messages": ("/v1/hash/sha256", filled('{"messages": [@]}', '""')),
        }
        print(f"{'request':24} status  CPU in all  longest hold-up")
        for name, (path, body) in cases.items():
            began, longest = spent(), 0.0
            large = threads.submit(http.post, path, content=body)
            while not large.done():
                before = spent()
                http.get("/health/live")
                longest = max(longest, spent() - before)
            print(f"{name:24} {large.result().status_code:6} {spent() - began:9.2f} s {longest * 1e3:13.0f} ms")


if __name__ == "__main__":
    main()
