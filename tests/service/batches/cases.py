"""A batch for each route, with its result by hashlib, SciPy or NumPy."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import scipy.fft

from tests.kernels.fft.signals import noise, planes
from tests.kernels.hashing.reference import h, node, random_bytes, rows


@dataclass(frozen=True)
class Case:
    route: str
    inputs: list[np.ndarray]
    expected: list[np.ndarray]
    query: dict = field(default_factory=dict)


def as_array(digests):
    return np.frombuffer(b"".join(digests), np.uint8).reshape(-1, 32)


def hashed(messages):
    return as_array(map(h, rows(messages)))


def records(lengths, dtype="int64"):
    """Flat data, offsets that leave out some of it at either end, and the records that they mark."""
    offsets = np.cumsum([3, *lengths]).astype(dtype)
    data = random_bytes(int(offsets[-1]) + 5)
    return data, offsets, [data[start:stop].tobytes() for start, stop in pairwise(offsets)]


def uneven(count, longest=200):
    return np.random.default_rng(count).integers(0, longest, count).tolist()


def fixed(count, length):
    messages = random_bytes(count, length)
    return Case("hash/sha256", [messages], [hashed(messages)])


def ragged(lengths, dtype="int64"):
    data, offsets, messages = records(lengths, dtype)
    return Case("hash/sha256", [data, offsets], [as_array(map(h, messages))])


def nodes(count):
    whole = random_bytes(count, 65)
    return Case("hash/nodes", [whole], [hashed(whole)])


def node_parts(count):
    whole = random_bytes(count, 65)
    return Case("hash/nodes", [whole[:, 0], whole[:, 1:33], whole[:, 33:]], [hashed(whole)])


def twigs(count):
    l1, left_roots = random_bytes(count, 4, 32), random_bytes(count, 32)
    l2 = [node(9, pair[:32], pair[32:]) for pair in rows(l1.reshape(-1, 64))]
    l3 = [node(10, *pair) for pair in zip(l2[::2], l2[1::2], strict=True)]
    roots = [node(11, *pair) for pair in zip(rows(left_roots), l3, strict=True)]
    return Case("hash/twigs", [l1, left_roots], [as_array(roots), as_array(l2).reshape(-1, 2, 32), as_array(l3)])


def fourier(function, shape, dtype, **options):
    x = noise(shape, dtype)
    return Case(f"fft/{function}", [x], [getattr(scipy.fft, function)(x, **options)], options)


def planar(shape):
    x = noise(shape, "complex64")
    return Case("fft/fft", [planes(x)], [planes(scipy.fft.fft(x))], {"layout": "planar"})


def transform(*shape):
    x = noise(shape, "float32")
    y = (1.5 * x.astype(np.float64) - 0.25).astype(np.float32)
    return Case("transform", [x], [y], {"scale": 1.5, "bias": -0.25})
