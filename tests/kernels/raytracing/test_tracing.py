"""A tracing's life: slices, saving, memory, bad requests, and sharing a device."""

import timeit
from dataclasses import replace

import numpy as np
import pytest

from ringd_kernels.errors import BadInput, TooLarge
from ringd_kernels.raytracing.request import MAX_IMAGE_ORDER, MAX_MESH_IMAGE_ORDER, MAX_RAYS
from tests.kernels import driving
from tests.kernels.raytracing.scenes import RECEIVERS, SOURCE, cluttered, finish, request_for, room, trace


def assert_same_bits(a, b):
    np.testing.assert_array_equal(a.energy, b.energy)
    np.testing.assert_array_equal(a.hits, b.hits)
    assert (a.segments, a.lost_share, a.lost_energy) == (b.segments, b.lost_share, b.lost_energy)
    for ours, theirs in zip(a.images, b.images, strict=True):
        np.testing.assert_equal(tuple(ours), tuple(theirs))


def test_the_slices_and_the_cores_do_not_change_the_bits(device, monkeypatch):
    request = request_for(cluttered(), rays=500, image_order=1)
    usual = finish(device.tracer.start(request))
    monkeypatch.setattr(f"{type(device.tracer).__module__}.SLICE_SECONDS", 1e-5)
    monkeypatch.setattr(device.tracer, "cores", 3)
    assert_same_bits(finish(device.tracer.start(request)), usual)


def test_a_saved_tracing_resumes_to_the_same_bits(device):
    rays = 5000 if device.backend.description.backend == "cpu" else 2_000_000
    request = request_for(cluttered(), rays=rays, image_order=1)
    tracing, saves, progress = device.tracer.start(request), [], []
    while not tracing.done:
        saves.append(tracing.save())
        tracing.advance()
        progress.append(tracing.progress)
    assert progress == sorted(progress)
    assert progress[0] < progress[-1] == 1
    midway = [saved for saved in saves if 0 < saved["started"] < 2 * rays]
    for saved in midway[0], midway[-1], saves[-1]:
        assert_same_bits(finish(device.tracer.start(request, saved)), tracing.result())
    assert_same_bits(finish(device.tracer.start(request)), tracing.result())
    with pytest.raises(BadInput, match="another request"):
        device.tracer.start(replace(request, seconds=1), saves[0])


def test_a_receiver_does_not_depend_on_the_others(device):
    scene, others = cluttered(), np.random.default_rng(0).uniform(0.1, 2.9, (35, 3))
    alone, last = (
        trace(device, scene, SOURCE, [*before, RECEIVERS[0]], rays=2000, image_order=1) for before in ([], others)
    )
    np.testing.assert_array_equal(alone.energy[0], last.energy[-1])
    np.testing.assert_equal(tuple(alone.images[0]), tuple(last.images[-1]))


def test_every_seed_gives_its_own_rays(device):
    seeds = 0, 1, -1, 2**32, 2**53, -(2**53)
    assert len({trace(device, room("box", 0.2, 0.3), rays=500, seed=s).energy.tobytes() for s in seeds}) == len(seeds)


@pytest.mark.parametrize("kind", ["box", "mesh"])
def test_memory_comes_from_the_budget_and_does_not_grow_with_the_rays(device, kind):
    request, before = request_for(room(kind, 0.1, 0.2), rays=MAX_RAYS, image_order=1), device.load[1]
    tracing = device.tracer.start(request)
    while not tracing.progress:
        tracing.advance()
    assert 0 < device.load[1] - before <= device.tracer.memory_bytes(replace(request, rays=1))
    assert device.tracer.seconds(request) > 5 * device.tracer.seconds(replace(request, rays=1))
    tracing.close()
    assert device.load[1] == before
    with pytest.raises(RuntimeError, match="closed"):
        tracing.save()


def test_a_request_that_cannot_fit_is_rejected(device):
    request = request_for(room("box", 0.1), seconds=1e8)
    with pytest.raises(TooLarge, match="tracing these rays needs"):
        device.tracer.start(request)


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("box", {"rays": 0}, "rays must be"),
        ("box", {"rays": MAX_RAYS + 1}, "rays must be"),
        ("box", {"image_order": MAX_IMAGE_ORDER + 1}, "in a box"),
        ("mesh", {"image_order": MAX_MESH_IMAGE_ORDER + 1}, "in a mesh"),
        ("box", {"image_order": MAX_IMAGE_ORDER, "seconds": 5}, "images for these receivers"),
        ("box", {"source": (7, 1, 1)}, "inside the box"),
        ("mesh", {"source": RECEIVERS[0]}, "at the source"),
        ("mesh", {"source": (np.nan, 1, 1)}, "finite"),
        ("box", {"seconds": 0}, "positive"),
    ],
)
def test_a_bad_request_names_its_cause(kind, change, cause):
    with pytest.raises(BadInput, match=cause):
        replace(request_for(room(kind, 0.1)), **change)


def test_tracing_and_a_running_actor_do_not_change_each_other(device, start):
    request = request_for(cluttered(), rays=1000, image_order=1)
    undisturbed, expiries = finish(device.tracer.start(request)), device.counters.lease_expiries
    disturbed, calm = start((24, 24, 24)), start((24, 24, 24))
    field = np.random.default_rng(0).normal(size=(24, 24, 24))
    for actor in disturbed, calm:
        driving.fill(actor, field, field)
    disturbed.run(2000)
    while disturbed.step < 2000:
        assert_same_bits(finish(device.tracer.start(request)), undisturbed)
    driving.until_completed(disturbed)
    driving.finish(calm, 2000)
    np.testing.assert_array_equal(driving.field_of(disturbed), driving.field_of(calm))
    assert device.counters.lease_expiries == expiries


@pytest.mark.gpu
def test_a_slice_on_the_gpu_is_short_however_long_the_rays_live(device):
    tracing = device.tracer.start(request_for(room("mesh", 0, 0.5), seconds=300, rays=1_000_000, image_order=0))
    while not tracing.progress:
        tracing.advance()
    assert min(timeit.repeat(tracing.advance, number=1)) < 0.05
    tracing.close()


@pytest.mark.gpu
@pytest.mark.parametrize("make", [cluttered, lambda: room("box", 0.2, 0.3)], ids=["mesh", "box"])
def test_the_gpu_agrees_with_the_cpu(device, cpu, make):
    request = request_for(make(), SOURCE, [*RECEIVERS, (3, 2, 0), (0.1, 0.1, 2.9)], seconds=0.1, rays=100_000)
    ours, theirs = (finish(on.tracer.start(request)) for on in (device, cpu))
    np.testing.assert_allclose(ours.energy.sum(axis=-1), theirs.energy.sum(axis=-1), rtol=0.005)
    np.testing.assert_allclose(ours.energy[..., 60:].sum(axis=-1), theirs.energy[..., 60:].sum(axis=-1), rtol=0.03)
    assert ours.segments == pytest.approx(theirs.segments, rel=1e-3)
    assert ours.lost_share < 1e-3
