"""Image sources against closed forms."""

import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ringd_kernels.raytracing.request import MAX_IMAGE_ORDER
from tests.kernels.raytracing.scenes import RECEIVERS, SIZE, SOURCE, C, block, quad, room, scene_of, trace

KINDS = "box", "mesh"
ABSORPTION = np.array([[0.1, 0.2, 0.3, 0.4, 0.5, 0.6], [0.7, 0.0, 0.15, 0.05, 0.25, 0.35]]).T


def allen_berkley(source, receiver, order, gains):
    """The offsets and amplitudes of a shoebox's images, by Allen and Berkley's sum over lattice points and parities."""
    offsets, amplitudes = [], []
    for lattice in itertools.product(range(-order, order + 1), repeat=3):
        for parity in itertools.product((0, 1), repeat=3):
            n, q = np.array(lattice), np.array(parity)
            hits = np.column_stack([abs(n - q), abs(n)]).ravel()
            if hits.sum() <= order:
                offsets.append((1 - 2 * q) * source + 2 * n * SIZE - receiver)
                amplitudes.append(np.prod(gains ** hits[:, None], axis=0) / np.linalg.norm(offsets[-1]))
    return np.array(offsets), np.array(amplitudes)


def assert_same_arrivals(images, offsets, amplitudes, tolerance=1e-4):
    """Compare spectra of the pressure and of its first moments, so that the order of equal times does not matter."""
    assert len(images.times) == len(offsets)
    distances = np.linalg.norm(offsets, axis=1)

    def spectra(times, amplitudes, directions):
        weights = np.column_stack([np.ones(len(times)), directions])
        return np.einsum("fk,kb,kw->fbw", np.exp(-2j * np.pi * np.outer([0, 130, 1700], times)), amplitudes, weights)

    expected = spectra(distances / C, amplitudes, offsets / distances[:, None])
    np.testing.assert_allclose(spectra(*images[:3]), expected, atol=tolerance)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("source", "receiver"),
    [
        pytest.param(SOURCE, RECEIVERS[0], id="anywhere"),
        pytest.param((1, 1, 1), (2, 2, 2), id="through edges and a corner"),
        pytest.param((1.5, 2, 1.5), (4.5, 2, 1.5), id="through the faces' diagonals"),
        pytest.param(SOURCE, (3, 2, 0), id="receiver on the floor"),
        pytest.param(SOURCE, (6 - 1e-7, 4 - 1e-4, 1), id="receiver very near an edge"),
        pytest.param((0, 0, 0), (6, 4, 3), id="both in corners"),
        pytest.param((1, 1, 3), (4, 2, 3), id="both on the ceiling"),
        pytest.param((1, 0, 0), (4, 0, 0), id="both on one edge"),
    ],
)
def test_a_shoebox_has_allen_and_berkleys_images(device, kind, source, receiver):
    sign = np.array([1, -1, 1, 1, -1, 1])
    images = trace(device, room(kind, ABSORPTION, 0.2, sign=sign), source, [receiver], rays=1).images[0]
    gains = np.sqrt((1 - ABSORPTION) * 0.8) * sign[:, None]
    assert_same_arrivals(images, *allen_berkley(source, receiver, 3, gains))
    assert (np.diff(images.times) >= 0).all()


@pytest.mark.parametrize(("source", "receiver"), [(SOURCE, RECEIVERS[0]), ((1, 1, 1), (2, 2, 2)), (SOURCE, (0, 0, 0))])
def test_a_turned_room_in_site_coordinates_has_the_same_images(device, source, receiver):
    turn = Rotation.from_euler("zx", [0.7, 0.2]).as_matrix()

    def placed(points):
        return np.round(np.array(points) @ turn.T + (451_000, 5_411_000, 300), 6)

    scene = scene_of(placed(block(SIZE)), np.arange(12) // 2, ABSORPTION)
    images = trace(device, scene, placed(source), placed([receiver]), rays=1).images[0]
    offsets, amplitudes = allen_berkley(source, receiver, 3, np.sqrt(1 - ABSORPTION))
    assert_same_arrivals(images, offsets @ turn.T, amplitudes, 2e-3)


def test_a_free_field_has_only_the_direct_sound(device):
    traced = trace(device, scene_of(np.zeros((0, 3, 3)), 0, 0.1), (0, 0, 0), [(0, 3, 4)])
    assert_same_arrivals(traced.images[0], np.array([[0, -3, -4]]), np.array([[0.2]]), 1e-6)
    assert not traced.energy.any()
    assert traced.lost_share == traced.lost_energy == 1


def test_a_source_on_open_ground_is_twice_as_loud(device):
    ground = scene_of(quad((-50, -50, 0), (0, 100, 0), (100, 0, 0)), 0, 0.0)
    images = trace(device, ground, (0, 0, 0), [(0, 3, 4)], rays=1).images[0]
    np.testing.assert_allclose(images.amplitudes, [[0.2], [0.2]], rtol=1e-6)
    np.testing.assert_allclose(images.times, 5 / C)


@pytest.mark.parametrize(("height", "gain"), [(1, 0.9), (-1, 0.5)])
def test_each_side_of_a_sheet_has_its_own_material(device, height, gain):
    sheet = scene_of(quad((-2, -2, 0), (4, 0, 0), (0, 4, 0)), 0, [0.19, 0.75], back=1)
    beside, past_the_edge, behind = trace(
        device, sheet, (-1, 0, height), [(1, 0, height), (6, 0, height), (1, 0, -height)], rays=1
    ).images
    np.testing.assert_allclose(beside.amplitudes[:, 0], [1 / 2, gain / 8**0.5], rtol=1e-6)
    np.testing.assert_allclose(past_the_edge.amplitudes[:, 0], [1 / 7], rtol=1e-6)
    assert not len(behind.times)


def test_a_patch_in_a_walls_plane_reflects_with_its_own_material(device):
    halves = np.vstack([quad((x, -2, 0), (2, 0, 0), (0, 4, 0)) for x in (-2, 0)])
    scene = scene_of(halves, [0, 0, 1, 1], [0.19, 0.75])
    assert len(scene.mesh.planes) == 1
    left, right = trace(device, scene, (0, 0, 1), [(-2, 0, 1), (2, 0, 1)], rays=1).images
    np.testing.assert_allclose([left.amplitudes[1, 0], right.amplitudes[1, 0]], np.array([0.9, 0.5]) / 8**0.5, 1e-6)


def test_the_highest_order_gives_every_image_in_time(device):
    images = trace(device, room("box", 0.01), seconds=0.3, rays=1, image_order=MAX_IMAGE_ORDER).images[0]
    assert len(images.times) == pytest.approx(4 / 3 * np.pi * (0.3 * C) ** 3 / np.prod(SIZE), rel=0.005)
    assert images.times.max() < 0.3
