"""The directions in which rays and image sources leave the source and reach a receiver."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ringd_kernels.errors import BadInput
from ringd_kernels.raytracing.directions import ARRIVAL_SIDE, DEPARTURE_SIDE, Directivity, cell_centres, cell_of
from ringd_kernels.raytracing.request import default_rays
from ringd_kernels.raytracing.vectors import even_directions
from tests.kernels.raytracing.scenes import RECEIVERS, SOURCE, cluttered, finish, request_for, room

KINDS = "box", "mesh"
AXES = Rotation.from_euler("zyx", [2.2, 0.4, 0.3]).as_matrix()


def directivity(*patterns):
    """Each pattern is a band's power, as a function of a direction in the source's own axes."""
    directions = cell_centres(DEPARTURE_SIDE).T
    return Directivity(AXES, np.array([each(*directions) for each in patterns], np.float32))


def omni(x, y, z):
    return np.ones_like(x)


def cardioid(x, y, z):
    return (1 + x) ** 2 / 4


def lopsided(x, y, z):
    return 5 * (1 + x / 2 + y / 3 - z / 7)


def test_the_cells_have_equal_areas_around_their_centres():
    directions = even_directions(40_000)
    cells = np.array([cell_of(direction, ARRIVAL_SIDE) for direction in directions.tolist()])
    assert np.bincount(cells) == pytest.approx([len(cells) / ARRIVAL_SIDE**2] * ARRIVAL_SIDE**2, rel=0.05)
    assert np.einsum("ij,ij->i", directions, cell_centres(ARRIVAL_SIDE)[cells]).min() > np.cos(np.radians(20))
    assert {cell_of(axis, ARRIVAL_SIDE) for axis in (*np.eye(3), *-np.eye(3))} <= set(range(ARRIVAL_SIDE**2))


def test_asking_for_directions_changes_no_bit_of_the_energy(device):
    request = request_for(cluttered(), rays=1000, image_order=1)
    plain, directed = (finish(device.tracer.start(replace(request, directional=it))) for it in ((), (1,)))
    np.testing.assert_array_equal(plain.energy, directed.energy)
    assert (plain.directions, list(directed.directions), plain.images[0].departures) == ({}, [1], None)
    np.testing.assert_allclose(directed.directions[1].shares.sum(axis=2), 1, rtol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_an_image_leaves_toward_where_the_reverse_path_comes_from(device, kind):
    def images(source, receiver):
        request = request_for(room(kind, 0.1), source, [receiver], rays=1)
        return finish(device.tracer.start(replace(request, directivity=directivity(omni)))).images[0]

    there, back = images(SOURCE, (4.41, 2.73, 1.19)), images((4.41, 2.73, 1.19), SOURCE)
    np.testing.assert_allclose(there.departures, back.directions, atol=1e-5)
    np.testing.assert_allclose(there.departures[0], -there.directions[0], atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_rays_bring_the_energy_of_the_images_from_their_directions(device, kind):
    patterns = cardioid, lopsided, omni
    scene = room(kind, np.tile([0.5, 0.9, 0.3, 0.6, 0.2, 0.95], (3, 1)).T)
    request = request_for(scene, rays=150_000, seconds=0.025, image_order=0)
    request = replace(request, directivity=directivity(*patterns), directional=(0, 1))
    rays, exact = (finish(device.tracer.start(each)) for each in (request, replace(request, image_order=6, rays=1)))
    for receiver, images in enumerate(exact.images):
        power = np.array([each(*AXES @ images.departures[1:].T) for each in patterns])
        expected = power * images.amplitudes[1:].T ** 2
        frames, shares = rays.directions[receiver]
        found = np.einsum("bt,btd->bd", rays.energy[receiver], shares[:, frames])
        assert found.sum(axis=1) == pytest.approx(expected.sum(axis=1), rel=0.06)
        means = expected @ images.directions[1:] / expected.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(found @ cell_centres(ARRIVAL_SIDE) / found.sum(axis=1)[:, None], means, atol=0.1)


def test_the_reverberant_level_follows_the_power_that_a_source_radiates(device):
    patterns = omni, cardioid, lopsided, lambda x, y, z: 0 * x
    request = request_for(room("box", np.full((6, 4), 0.05), 1.0), rays=5000)
    late = finish(device.tracer.start(replace(request, directivity=directivity(*patterns)))).energy[..., 50:].sum(2)
    np.testing.assert_allclose(late / late[:, :1], [[1, 1 / 3, 5, 0]] * len(RECEIVERS), rtol=0.03)


def test_a_saved_tracing_resumes_to_the_same_directions(device):
    rays = 2000 if device.backend.description.backend == "cpu" else 2_000_000
    request = request_for(cluttered(), rays=rays, image_order=1)
    request = replace(request, directivity=directivity(cardioid, omni, lopsided), directional=(1,))
    tracing = device.tracer.start(request)
    while not tracing.progress:
        tracing.advance()
    resumed = finish(device.tracer.start(request, tracing.save()))
    whole = finish(tracing)
    np.testing.assert_equal((resumed.energy, tuple(resumed.directions[1])), (whole.energy, tuple(whole.directions[1])))


def test_a_directional_source_gets_more_rays_by_default():
    plain, directed = (default_rays(20_000, 0.3, directivity=each) for each in (None, directivity(omni, cardioid)))
    assert directed / plain == pytest.approx(9 / 5, rel=0.06)


@pytest.mark.parametrize(
    "change",
    [{"directional": (2,)}, {"directional": (1, 0)}, {"directivity": directivity(omni, omni)}],
)
def test_directions_that_do_not_fit_the_request_are_rejected(change):
    with pytest.raises(BadInput, match="direct"):
        replace(request_for(room("box", 0.1)), **change)
