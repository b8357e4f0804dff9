"""The traced energy against closed forms."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ringd_kernels.raytracing.request import default_rays
from ringd_kernels.raytracing.survey import survey
from tests.kernels.raytracing.scenes import (
    RECEIVERS,
    SIZE,
    SOURCE,
    C,
    block,
    clarity,
    decay_time,
    in_windows,
    quad,
    room,
    scene_of,
    total_energy,
    trace,
)

KINDS = "box", "mesh"
VOLUME, AREA = 72, 108


@pytest.mark.parametrize("kind", KINDS)
def test_a_box_without_scattering_equals_the_image_sum(device, kind):
    absorption = [0.1, 0.3, 0.05, 0.2, 0.4, 0.15]
    rays = trace(device, room(kind, absorption), seconds=0.1, rays=100_000, image_order=1)
    images = trace(device, room("box", absorption), seconds=0.1, rays=1000, image_order=40)
    assert not images.energy.any()
    np.testing.assert_allclose(in_windows(total_energy(rays), 20), in_windows(total_energy(images), 20), rtol=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_a_lossless_room_fills_evenly_up_to_its_walls_and_corners(device, kind):
    receivers = RECEIVERS[0], (3, 2, 0), (3, 0.05, 0.1), (6, 4, 3)
    traced = trace(device, room(kind, 0, 0.5), SOURCE, receivers, seconds=0.5, rays=20_000)
    np.testing.assert_allclose(traced.energy[:, 0, 100:].mean(axis=1) * 1000, 4 * np.pi * C / VOLUME, rtol=0.04)
    assert traced.lost_share < 1e-3
    assert traced.segments == pytest.approx(20_000 * 0.5 * C / (4 * VOLUME / AREA), rel=0.03)


def radiosity(absorption, receiver, step=0.25):
    """The steady reflected energy in the shoebox with diffuse walls, from the balance between square patches."""
    centres, normals = [], []
    for axis, side in itertools.product(range(3), range(2)):
        lines = [[side * SIZE[i]] if i == axis else np.arange(step / 2, SIZE[i], step) for i in range(3)]
        centres += itertools.product(*lines)
        normals += [np.eye(3)[axis] * (1 - 2 * side)] * (len(centres) - len(normals))
    centres, normals = np.array(centres), np.array(normals)

    def solid_angles(point):
        return np.sum((point - centres) * normals, axis=1) * step**2 / np.linalg.norm(point - centres, axis=1) ** 3

    facing = normals @ centres.T - np.sum(normals * centres, axis=1)[:, None]
    shares = facing * facing.T / (cdist(centres, centres) ** 4 + 1e-12)
    shares *= (1 - absorption) / shares.sum(axis=0)
    leaving = np.linalg.solve(np.eye(len(centres)) - shares, (1 - absorption) * solid_angles(SOURCE))
    return leaving @ solid_angles(receiver) / (np.pi * step**2)


def test_diffuse_walls_give_the_level_of_radiosity_and_nearly_eyrings_decay(device):
    energies = trace(device, room("box", 0.2, 1.0), seconds=0.6, rays=50_000).energy[:, 0]
    np.testing.assert_allclose(energies.sum(axis=1), [radiosity(0.2, point) for point in RECEIVERS], rtol=0.03)
    energy = energies.mean(axis=0)
    assert 10 * np.log10(energy.sum() / (16 * np.pi * 0.8 / (AREA * 0.2))) == pytest.approx(-0.4, abs=0.3)
    eyring = 24 * np.log(10) * VOLUME / (-C * AREA * np.log(0.8))
    assert 1.0 < decay_time(energy) / eyring < 1.08


@pytest.mark.parametrize("order", [1, 3, pytest.param(12, marks=pytest.mark.slow)])
def test_the_energy_does_not_depend_on_the_image_order(device, order):
    furnished = scene_of(np.vstack([block(SIZE), block((1, 1.5, 0.8), (2.2, 1.6, 0))]), 0, 0.15, 0.15)
    direct, ordered = (trace(device, furnished, seconds=0.08, rays=60_000, image_order=n) for n in (0, order))
    assert len(direct.images[0].times) == 1 < len(ordered.images[0].times)
    np.testing.assert_allclose(in_windows(total_energy(ordered), 40), in_windows(total_energy(direct), 40), rtol=0.04)


def test_rays_carry_the_specular_paths_that_no_proposal_found(device, monkeypatch):
    scene = room("mesh", 0.3)
    complete = trace(device, scene, seconds=0.05, rays=100_000)
    monkeypatch.setattr("ringd_kernels.raytracing.image_tree.PROPOSAL_RAYS", 4)
    sparse = trace(device, scene, seconds=0.05, rays=100_000)
    assert len(sparse.images[0].times) < 14
    np.testing.assert_allclose(total_energy(sparse).sum(axis=-1), total_energy(complete).sum(axis=-1), rtol=0.03)


def test_a_box_as_a_mesh_equals_the_box(device):
    absorption = np.random.default_rng(0).uniform(0.05, 0.5, (6, 3))
    box, mesh = (trace(device, room(kind, absorption, [0.1, 0.1, 0.6])) for kind in KINDS)
    np.testing.assert_allclose(in_windows(mesh.energy, 50), in_windows(box.energy, 50), rtol=0.02)
    np.testing.assert_allclose(mesh.hits, box.hits, rtol=0.01)


def test_each_band_is_as_if_it_were_traced_alone(device):
    absorption = np.tile(np.linspace(0.05, 0.4, 40), (6, 1))
    absorption[:, 39], scattering = absorption[:, 0], np.where(np.arange(40) % 13 == 5, 0.7, 0.1)
    together = trace(device, room("box", absorption, scattering), rays=3000)
    for band in 0, 5, 18, 33, 38, 39:
        alone = trace(device, room("box", absorption[:, band], scattering[band]), rays=3000)
        np.testing.assert_allclose(together.energy[:, band], alone.energy[:, 0], rtol=1e-5)
    assert together.segments == pytest.approx(3 * alone.segments, rel=0.02)  # 32 + 4 bands, and 3 that scatter more


def test_nothing_is_heard_through_a_wall(device):
    halved = scene_of(np.vstack([block(SIZE), quad((3, 0, 0), (0, 4, 0), (0, 0, 3))]), 0, 0.0, 0.5)
    receivers = (3.02, 2, 1.5), (3.0001, 0.01, 0.01), (-0.05, 2, 1.5), (2.98, 2, 1.5), (3, 2, 1.5)
    traced = trace(device, halved, SOURCE, receivers, seconds=0.3, rays=10_000)
    assert not traced.energy[:3].any()
    assert not traced.hits[:3].any()
    assert [len(images.times) for images in traced.images] == [0, 0, 0, 63, 63]
    np.testing.assert_allclose(traced.energy[3:, 0, 50:].mean(axis=1) * 1000, 4 * np.pi * C / 36, rtol=0.04)


@pytest.mark.parametrize("width", [2.6, 0.9])
def test_no_ray_slips_through_an_acute_corner(device, width):
    screen = quad((2.6, 0, 0), (-2.6, width, 0), (0, 0, 3))
    far_off = block((1, 1, 1), (1000, 0, 0))  # which widens the margins that rays keep from surfaces
    corner = scene_of(np.vstack([block(SIZE), screen, far_off]), 0, 0.0, 0.5)
    traced = trace(device, corner, (0.4, 0.3, 1.3), seconds=0.3, rays=1000)
    assert not traced.hits.any() and not traced.lost_share


@pytest.mark.parametrize("flipped", [False, True])
def test_a_sheet_absorbs_by_the_side_that_is_hit(device, flipped):
    sheet = quad((3, 0, 0), (0, 4, 0), (0, 0, 3))
    front, back = [0] * 12 + [1] * 2, [0] * 14  # it faces away from the source, and only that side absorbs
    if flipped:
        sheet, front, back = sheet[:, ::-1], back, front
    scene = scene_of(np.vstack([block(SIZE), sheet]), front, [0, 1], 1.0, back=back)
    lossless = trace(device, scene, SOURCE, [(2, 3, 1)], rays=10_000).energy[0, 0, 100:].mean()
    assert lossless * 1000 == pytest.approx(4 * np.pi * C / 36, rel=0.05)
    assert trace(device, scene, (5, 1, 1), [(4, 3, 1)], rays=10_000).energy[0, 0, 100:].mean() < 0.02 * lossless


def test_a_decay_of_100_db_stays_straight(device):
    energy = trace(device, room("box", 0.2, 1.0), seconds=1.1, rays=30_000).energy[:, 0].astype(float).sum(axis=0)
    assert decay_time(energy, -80, -105) == pytest.approx(decay_time(energy), rel=0.02)


def test_no_ray_arrives_before_the_direct_sound(device):
    source, receiver = (1, 2, 0.02), (5, 2, 0.02)  # so that rays from the floor follow at once
    energy = trace(device, room("box", 0.1, 1.0), source, [receiver], rays=20_000).energy[0, 0]
    assert 0 <= np.flatnonzero(energy)[0] - 4 / C * 1000 < 1


def test_rays_that_leave_are_counted_with_their_energy(device):
    ground = scene_of(quad((-500, -500, 0), (1000, 0, 0), (0, 1000, 0)), 0, [[0.9, 0.4]], 0.3)
    traced = trace(device, ground, seconds=3, rays=10_000)
    assert traced.lost_share == 1
    assert traced.lost_energy == pytest.approx(0.5 + 0.5 * 0.6, abs=0.005)


@pytest.mark.parametrize(
    ("absorption", "seconds"),
    [
        pytest.param(0.3, 0.4, id="ordinary"),
        pytest.param(0.5, 0.25, id="dead", marks=pytest.mark.slow),
        pytest.param(0.1, 1.2, id="live", marks=pytest.mark.slow),
        pytest.param([0.05] * 5 + [0.7], 1.2, id="absorbing ceiling", marks=pytest.mark.slow),
    ],
)
def test_two_seeds_agree_at_the_default_number_of_rays(device, absorption, seconds):
    scene = room("box", absorption, 0.1)
    eyring = 0.161 * VOLUME / (-AREA * np.log(survey(scene, SOURCE).areas @ scene.reflectance[:, 0] / AREA))
    receivers = np.random.default_rng(0).uniform(0.2, 0.8, (6, 3)) * SIZE
    options = {"seconds": seconds, "rays": default_rays(VOLUME, eyring, C, (scene, SOURCE))}
    first, second = (
        total_energy(trace(device, scene, SOURCE, receivers, seed=seed, **options))[:, 0] for seed in (0, 1)
    )
    assert 0 < np.mean([abs(decay_time(a) / decay_time(b) - 1) for a, b in zip(first, second, strict=True)]) < 0.02
    assert np.mean([abs(clarity(a) - clarity(b)) for a, b in zip(first, second, strict=True)]) < 0.3


def test_uneven_absorption_raises_the_default_number_of_rays():
    even, uneven = (room("box", absorption, 0.1) for absorption in (0.24, [0.05] * 5 + [0.9]))
    assert default_rays(VOLUME, 0.4, C, (uneven, SOURCE)) > 10 * default_rays(VOLUME, 0.4, C, (even, SOURCE))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("absorption", [0, 1])
def test_rigid_and_anechoic_rooms_need_few_rays(kind, absorption):
    assert default_rays(VOLUME, 1.0, C, (room(kind, absorption), SOURCE)) <= 100_000
