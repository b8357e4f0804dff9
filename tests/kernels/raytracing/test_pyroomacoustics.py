"""The solver against pyroomacoustics."""

import numpy as np
import pytest

from tests.kernels.raytracing.scenes import (
    RECEIVERS,
    SIZE,
    SOURCE,
    C,
    decay_time,
    quad,
    room,
    scene_of,
    total_energy,
    trace,
)

pra = pytest.importorskip("pyroomacoustics")


def assert_same_images(images, peer):
    peer.image_source_model()
    source, visible = peer.sources[0], peer.visibility[0][0].astype(bool)
    distances = np.linalg.norm(source.images.T - peer.mic_array.R[:, 0], axis=1)[visible]
    np.testing.assert_allclose(images.times * C, np.sort(distances), rtol=1e-5)
    ours = np.histogram(images.times * C, 200, (0, 100), weights=images.amplitudes[:, 0].astype(float))[0]
    theirs = np.histogram(distances, 200, (0, 100), weights=source.damping[0, visible] / distances)[0]
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


def test_a_shoebox_has_the_same_images(device):
    absorption = dict(zip(["west", "east", "south", "north", "floor", "ceiling"], np.arange(1, 7) / 20, strict=True))
    peer = pra.ShoeBox(SIZE, materials=pra.make_materials(**absorption), max_order=8)
    peer.add_source(SOURCE).add_microphone(RECEIVERS[0])
    assert_same_images(trace(device, room("box", [*absorption.values()]), rays=1, image_order=8).images[0], peer)


@pytest.mark.parametrize("receiver", [(5.1, 0.7, 1.2), (0.9, 5.3, 0.8)], ids=["in sight", "round the corner"])
def test_an_l_shaped_room_has_the_same_images(device, receiver):
    plan, source = np.array([(0, 0), (6, 0), (6, 2.5), (2.2, 2.5), (2.2, 6), (0, 6)]), (4.3, 1.6, 1.9)
    peer = pra.Room.from_corners(plan.T, materials=pra.Material(0.2), max_order=4)
    peer.extrude(3, materials=pra.Material(0.2))
    peer.add_source(source).add_microphone(receiver)
    walls = [quad((*a, 0), (*(b - a), 0), (0, 0, 3)) for a, b in zip(plan, np.roll(plan, -1, 0), strict=True)]
    slabs = [quad((0, 0, z), (6, 0, 0), (0, 6, 0)) for z in (0, 3)]
    scene = scene_of(np.vstack(walls + slabs), 0, 0.2)
    assert_same_images(trace(device, scene, source, [receiver], rays=1, image_order=4).images[0], peer)


def test_specular_rays_decay_at_the_same_rate(device):
    peer = pra.ShoeBox(SIZE, materials=pra.Material(0.3), max_order=0)
    peer.set_ray_tracing(n_rays=30_000, time_thres=0.6, energy_thres=1e-10, hist_bin_size=0.001)
    peer.add_source(SOURCE).add_microphone(RECEIVERS[0])
    peer.ray_tracing()
    ours = total_energy(trace(device, room("box", 0.3), seconds=0.6, rays=30_000))[0, 0]
    assert decay_time(ours[20:]) == pytest.approx(decay_time(peer.rt_histograms[0][0][0][0, 20:]), rel=0.04)
