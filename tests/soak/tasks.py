"""What the soak's clients do. A chore's results depend on its seed alone, and it leaves nothing behind."""

from contextlib import contextmanager
from functools import cache

import numpy as np
import scipy.fft

from ringd_kernels.diagnosis import gpu_present
from tests.kernels.fft.signals import assert_close, noise
from tests.kernels.hashing.reference import SCHEMES
from tests.service.batches.wire import LOCATIONS, Buffer, Job, arrays, batch, no_content, vanishing
from tests.wire import FOR_EVER, Sim, ok


def simulation(http, seed):
    with _room(http, seed) as room:
        room.do("set_source", name="tone", cell=[3, 2, 1], signal={"type": "sine", "frequency": 200, "amplitude": 1})
        for _ in range(2):
            room.run(_steps(seed))
        return [room.field(), room.receivers()]


def snapshots(http, seed):
    """Each is the field of a twin that was stopped at its step."""
    with _room(http, seed) as room, _room(http, seed) as twin:
        room.do("run", steps=_steps(seed))
        for _ in range(2):
            field, step = room.get("field")
            if behind := step - twin.info()["step"]:
                twin.run(behind)
            assert np.array_equal(field, twin.field())
        room.run(1)
        return [room.field()]


def ffts(http, seed):
    """Every third length is a power of two, and so a kernel of its own; the others are each a plan of cuFFT's."""
    length = 100 + 37 * seed if seed % 3 else 16 << (seed // 3 * 5 % 14)
    function, dtype = [("fft", "complex64"), ("rfft", "float32")][seed % 2]
    x = noise((1 + seed % 4, length), dtype, seed)
    (y,) = arrays(batch(http, f"fft/{function}", x))
    assert_close(y, getattr(scipy.fft, function)(x))
    return [y]


def hashes(http, seed):
    count = 200 + 97 * (seed % 32)
    data, offsets = noise(100 * count, "uint8", seed), np.cumsum(noise(count, "int64", seed))
    kernel = ["nodes_aos", "nodes_soa", "nodes_warp", "host"][seed % 4]
    twigs = noise((count // 8, 4, 32), "uint8", seed), noise((count // 8, 32), "uint8", seed)
    (leaves,) = arrays(batch(http, "hash/sha256", data, offsets))
    return [
        leaves,
        *arrays(batch(http, "hash/nodes", noise((count, 65), "uint8", seed), kernel=kernel)),
        *arrays(batch(http, "hash/twigs", *twigs)),
        _root(batch(http, "merkle", leaves, scheme=SCHEMES[seed % len(SCHEMES)])),
    ]


def buffers(http, seed):
    """Now and then they are too large to run beside a simulation."""
    x = noise((600 if seed % 16 == 5 else 1 + seed % 16, 4096), "complex64", seed)
    with (
        Buffer.holding(http, x, location=LOCATIONS[seed % 2]) as signal,
        Buffer.like(http, x, location="shared") as spectrum,
    ):
        no_content(batch(http, "fft/fft", signal, into=[spectrum]))
        no_content(batch(http, "fft/ifft", spectrum, into=[spectrum]))
        y = np.array(spectrum.mapped())
    assert_close(y, x)
    assert not spectrum.file.exists()
    return [y]


def jobs(http, seed):
    """A chain whose buffer is deleted under it, with a job in the middle that is dropped."""
    nodes = noise((500 + 97 * (seed % 32), 65), "uint8", seed)
    with Buffer(http, [len(nodes), 32], location=LOCATIONS[seed % 2]) as digests:
        hashing = Job(http, "hash/nodes", nodes, into=[digests])
        Job(http, "hash/sha256", digests).delete()
        tree = Job(http, "merkle", digests, scheme="qmdb")
    root = _root(tree.result())
    hashing.delete()
    tree.delete()
    return [root]


def deserters(http, seed):
    """Clients go in mid-upload, in mid-answer and while they wait, and a simulation is deleted as it runs."""
    upload = "Content-Type: application/octet-stream", f"Content-Length: {65 << 16}"
    with _room(http, seed) as room, Buffer(http, [128, 4096], "complex64", location=LOCATIONS[seed % 2]) as buffer:
        room.do("run", steps=FOR_EVER)
        with (
            vanishing(http, f"GET {room.path}/events"),
            vanishing(http, f"GET {room.path}/field"),
            vanishing(http, "POST /v1/hash/nodes", *upload, body=bytes(100_000)),
            vanishing(http, f"POST /v1/fft/fft?input={buffer.id}"),
            vanishing(http, f"POST /v1/fft/fft?input={buffer.id}&output={buffer.id}"),
            room.socket(max_queue=None) as subscriber,
        ):
            subscriber.raw.close_socket()
    return []


CHORES = simulation, snapshots, ffts, hashes, buffers, jobs, deserters


@contextmanager
def _room(http, seed):
    shape = np.random.default_rng(seed).integers(8, 40, 3).tolist()
    room = Sim(
        http,
        shape=shape,
        walls={"admittance": 1e-4},
        receivers=[{"name": "ear", "cell": [1, 2, 3]}],
        options={"kernel": ["on_chip", "streaming", "plain"][seed % 3]},
    )
    room.set_field(noise(shape, "float32", seed))
    yield room
    room.delete()


def _steps(seed):
    """Enough for runs to overlap and take turns."""
    return (300 + 7 * (seed % 100)) * _pace()


@cache
def _pace():
    return 20 if gpu_present() else 1


def _root(response):
    return np.frombuffer(bytes.fromhex(ok(response)["root"]), np.uint8)
