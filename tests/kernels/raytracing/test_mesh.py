"""The BVH against a search of every triangle."""

import numpy as np
import pytest

from ringd_kernels.raytracing.mesh import FAR
from ringd_kernels.raytracing.placement import distances
from tests.kernels.raytracing.scenes import quad, scene_of, trace

RANDOM = np.random.default_rng(0)
SOUP = RANDOM.uniform(-3, 3, (700, 1, 3)) + RANDOM.normal(size=(700, 3, 3)) * RANDOM.uniform(0, 1, (700, 1, 1))
SHEET = quad((-2, -2, 0), (4, 0, 0), (0, 4, 0))
MESHES = {
    "soup": SOUP,
    "one triangle": SHEET[:1],
    "identical triangles": np.repeat(SHEET[:1], 300, axis=0),
    "shrinking triangles": SHEET[:1] * 0.8 ** np.arange(60)[:, None, None] + 0.8 ** np.arange(60)[:, None, None],
    "some without area": np.vstack([SHEET, np.zeros((5, 3, 3)), SHEET[:, [0, 1, 1]]]),
}


def first_hits(triangles, origins, directions):
    a, b, c = triangles.swapaxes(0, 1)
    a, b, c = triangles[np.cross(b - a, c - a).any(axis=1)].swapaxes(0, 1)
    systems = np.stack(np.broadcast_arrays(b - a, c - a, -directions[:, None]), axis=-1)
    u, v, t = np.moveaxis(np.linalg.solve(systems, (origins[:, None] - a)[..., None])[..., 0], -1, 0)
    return np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0), t, FAR).min(axis=1)


@pytest.mark.parametrize("name", MESHES)
def test_the_bvh_finds_the_first_hit(name):
    random, scene = np.random.default_rng(1), scene_of(MESHES[name], 0, 0.1)
    origins, directions = random.uniform(-2, 2, (200, 3)), random.normal(size=(200, 3))
    expected = first_hits(scene.triangles, origins, directions)
    assert (expected < FAR).any()
    np.testing.assert_allclose(distances(scene.mesh, origins - scene.origin, directions), expected)


@pytest.mark.parametrize("name", MESHES)
def test_a_device_loses_the_rays_that_hit_nothing(device, name):
    scene, source = scene_of(MESHES[name], 0, 1.0), np.array([0.3, -0.4, 1.5])
    directions = np.random.default_rng(1).normal(size=(40_000, 3))
    missing = np.mean(distances(scene.mesh, source - scene.origin, directions) == FAR)
    assert trace(device, scene, source, image_order=0).lost_share == pytest.approx(missing, abs=0.01)
