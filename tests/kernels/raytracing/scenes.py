"""Scenes for the tracer's tests, and ways to trace and read them."""

import numpy as np

from ringd_kernels.raytracing.request import TraceRequest
from ringd_kernels.raytracing.scene import RayScene
from ringd_kernels.raytracing.survey import survey

C = 343.0
SIZE = 6.0, 4.0, 3.0
SOURCE = 1.3, 1.1, 1.7
RECEIVERS = (4.4, 2.9, 1.2), (3.1, 0.9, 2.1)


def quad(corner, u, v):
    """Two triangles whose front faces along u × v."""
    a, u, v = np.array([corner, u, v], float)
    return np.array([[a, a + u, a + u + v], [a, a + u + v, a + v]])


def block(size, at=(0, 0, 0)):
    """Twelve triangles, two for each of the faces x0, x1, y0, y1, z0 and z1. Half of them are wound inward."""
    edges = np.diag(size)
    return np.vstack([quad(at + side * edges[i], edges[i - 2], edges[i - 1]) for i in range(3) for side in (0, 1)])


def scene_of(triangles, front, absorption, scattering=0.0, *, back=None, sign=1, box=None):
    """`absorption` is one number, one for each material, or (materials, bands). The rest broadcast to it."""
    front = np.broadcast_to(front, len(triangles)).astype(int)
    back = front if back is None else np.broadcast_to(back, len(triangles))
    absorption = np.asarray(absorption, float)
    if absorption.ndim < 2:
        absorption = np.broadcast_to(absorption, max(front.max(initial=0), back.max(initial=0)) + 1)[:, None]
    scattering, sign = np.broadcast_to(scattering, absorption.shape), np.broadcast_to(sign, len(absorption))
    return RayScene(triangles, front, back, 1 - absorption, scattering, sign, box)


def room(kind, absorption, scattering=0.0, *, size=SIZE, sign=1):
    """A shoebox, as a `"box"` or as a `"mesh"`."""
    box = size if kind == "box" else None
    return scene_of(block(size), np.arange(12) // 2, absorption, scattering, sign=sign, box=box)


def cluttered():
    """The shoebox as a mesh, with 300 loose triangles in it, and three bands in two groups."""
    random = np.random.default_rng(0)
    loose = random.uniform(0.1, 0.9, (300, 1, 3)) * SIZE + random.uniform(-0.25, 0.25, (300, 3, 3))
    front, back = random.integers(0, 4, (2, 312))
    return scene_of(np.vstack([block(SIZE), loose]), front, random.uniform(0, 0.4, (4, 3)), [0.1, 0.5, 0.1], back=back)


def request_for(scene, source=SOURCE, receivers=RECEIVERS, *, seconds=0.2, rays=20_000, image_order=3, seed=0):
    volume = survey(scene, source).volume
    return TraceRequest(scene, source, np.array(receivers, float), seconds, C, rays, image_order, seed, volume)


def finish(tracing):
    try:
        while not tracing.done:
            tracing.advance()
        return tracing.result()
    finally:
        tracing.close()


def trace(device, scene, *points, **options):
    return finish(device.tracer.start(request_for(scene, *points, **options)))


def total_energy(traced):
    """The energy of the rays and the images together, as (receivers, bands, bins)."""
    energy = traced.energy.astype(float)
    for bands, images in zip(energy, traced.images, strict=True):
        np.add.at(bands.T, (images.times / traced.bin_seconds).astype(int), images.amplitudes.astype(float) ** 2)
    return energy


def in_windows(energy, bins):
    return energy.reshape(*energy.shape[:-1], -1, bins).sum(axis=-1)


def decay_time(energy, top=-5, bottom=-35):
    """The seconds for 60 dB, from a line through the backward integral of millisecond bins."""
    remaining = np.cumsum(energy[::-1])[::-1]
    level = 10 * np.log10(np.maximum(remaining / remaining[0], 1e-30))
    (fitted,) = np.nonzero((level <= top) & (level >= bottom))
    return -60 / np.polyfit(fitted / 1000, level[fitted], 1)[0]


def clarity(energy):
    """C80 in dB, counted from the first arrival."""
    split = np.flatnonzero(energy)[0] + 80
    return 10 * np.log10(energy[:split].sum() / energy[split:].sum())
