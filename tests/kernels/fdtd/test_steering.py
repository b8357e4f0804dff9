"""`feed` and `move_receiver` update their tables in place, with the same results as if they rebuilt them."""

import tracemalloc

import numpy as np
import pytest

from ringd_kernels.fdtd.grid import QUAD, Grid
from ringd_kernels.fdtd.io_tables import Source
from ringd_kernels.fdtd.limits import MAX_STEP
from ringd_kernels.fdtd.receivers import ReceiverTables
from ringd_kernels.fdtd.sampled_signal import SampledSignal
from ringd_kernels.fdtd.scene import GridPoint
from ringd_kernels.fdtd.trajectory import Trajectory
from tests.kernels.driving import fill, finish, perform, snapshot_of


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def play(actor, values, ratio):
    trajectory = Trajectory.at(actor.plan.scene.at_cell((1, 2, 1)))
    perform(actor, actor.set_source("s", Source(trajectory, SampledSignal.of(values, ratio), 1)))
    return actor


@pytest.mark.parametrize("ratio", [1, 0.6, 2.7])
def test_pieces_that_outgrow_the_buffer_play_as_one_signal_does(start, ratio):
    pieces = np.split(noise(24_000), 24)
    whole, fed = (play(start(listen=[0.5]), values, ratio) for values in (np.concatenate(pieces), pieces[0]))
    for piece in pieces[1:]:
        finish(fed, int(700 * ratio))
        perform(fed, fed.feed("s", piece, MAX_STEP))
    steps = finish(fed, 20_000).step
    heard, expected = fed.take_samples(steps), whole.take_samples(finish(whole, steps).step)
    assert heard.any() and np.array_equal(heard, expected)


def test_a_feed_leaves_an_earlier_snapshot_unchanged(start):
    actor = play(start(), noise(100), 2.7)
    snapshot = snapshot_of(actor)
    perform(actor, actor.feed("s", noise(100), MAX_STEP))
    assert np.array_equal(snapshot.arrays["table_0"], SampledSignal.of(noise(100), 2.7).table)


def test_a_feed_does_not_copy_what_is_queued(start, device, monkeypatch):
    actor, uploads, upload = play(start(), noise(2_000_000), 1), [], device.backend.upload
    monkeypatch.setattr(device.backend, "upload", lambda to, array: (uploads.append(array.size), upload(to, array)))
    tracemalloc.start()
    try:
        perform(actor, actor.feed("s", noise(100), MAX_STEP))
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
    assert uploads == [100]


def test_after_each_move_the_taps_name_the_cells_of_every_trajectory():
    grid, random = Grid((6, 5, 13)), np.random.default_rng(1)

    def anywhere():
        offsets = [offset for offset in np.ndindex(2, 2, 2) if not any(offset) or random.random() < 0.6]
        return GridPoint(tuple(random.integers((5, 4, 12)).tolist()), dict.fromkeys(offsets, 0.5))

    tables = ReceiverTables(grid, [Trajectory.at(anywhere()) for _ in range(6)])
    for step in range(300):
        number = random.integers(6)
        tables.apply(tables.plan_move(number, tables.trajectories[number].moved(anywhere(), step, 0.01)))
        quads = set()
        for trajectory, taps in zip(tables.trajectories, tables.taps, strict=True):
            assert np.count_nonzero(taps["count"]) == len(trajectory.waypoints)
            for waypoint, tap in zip(trajectory.waypoints, taps, strict=False):
                cells = [grid.index(cell) for cell, _ in waypoint.point.cells()]
                slots, lanes = np.divmod(tables.terms["cell"][tap["first"] :][: tap["count"]], QUAD)
                assert (tables.recorded[slots] * QUAD + lanes).tolist() == cells
                quads |= {cell // QUAD for cell in cells}
        assert tables.recorded.tolist() == sorted(quads)


def test_moved_receivers_hear_what_they_do_in_an_actor_restored_from_a_snapshot(start):
    shape, shares = (20, 18, 16), np.random.default_rng(2).uniform(0.1, 0.9, 60)
    actor = start(shape, listen=shares[:30])
    fill(actor, noise(*shape), noise(*shape))
    for number, share in enumerate(shares[30:]):
        point = actor.plan.scene.at_position((share, 0.8 * (1 - share), 0.4))
        perform(actor, actor.move_receiver(number % 7, point))
        finish(actor, 40)
    actor.take_samples(1200)
    restored = start(shape, listen=shares[:30], snapshot=snapshot_of(actor))
    restored.set_step_limit(MAX_STEP)
    heard, expected = (each.take_samples(finish(each, 500).step) for each in (actor, restored))
    assert heard.any() and np.array_equal(heard, expected)
