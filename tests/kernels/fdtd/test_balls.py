"""A ball records several weighted sums of cells, or plays a signal through one filter for each of them."""

from dataclasses import replace

import numpy as np
import pytest

from ringd_kernels.errors import TooLarge
from ringd_kernels.fdtd.events import Rejected
from ringd_kernels.fdtd.io_tables import Source, Waveform
from ringd_kernels.fdtd.limits import MAX_STEP
from ringd_kernels.fdtd.points import Ball, GridPoint
from ringd_kernels.fdtd.sampled_signal import SampledSignal
from ringd_kernels.fdtd.structs import Wave
from ringd_kernels.fdtd.trajectory import Trajectory
from ringd_kernels.util.fir import FirBank, Path
from tests.kernels.driving import field_of, fill, finish, perform, reply_to, snapshot_of

SHAPE = 12, 11, 14
FILTERS = tuple(np.random.default_rng(0).standard_normal(length, np.float32) / length for length in (1, 40, 300))
CENTRED = np.random.default_rng(1).standard_normal(9000, np.float32)


def ball_at(corner, rows=3):
    cells = np.argwhere(np.ones((4, 3, 5))) + corner
    weights = np.random.default_rng(corner).standard_normal((rows, len(cells)), np.float32)
    weights[0, ::3] = 0
    return GridPoint(corner, {(0, 0, 0): 1.0}, ball=Ball(cells, weights, {"corner": list(corner)}))


def row_of(point, row):
    return replace(point, ball=replace(point.ball, weights=point.ball.weights[row : row + 1]))


def filtered(signal):
    return Source(Trajectory.at(ball_at((0, 4, 5))), signal, 0.5, filters=FILTERS)


def samples_after(actor, steps):
    return actor.take_samples(finish(actor, steps).step)


def test_each_row_of_a_receiver_is_its_weighted_sum_after_a_move(start):
    actor = start(SHAPE, listen=[ball_at((1, 2, 3)), GridPoint((5, 5, 5), {(0, 0, 0): 1.0}), ball_at((8, 0, 9), 2)])
    fill(actor, *np.random.default_rng(2).standard_normal((2, *SHAPE)))
    perform(actor, actor.move_receiver(0, ball_at((6, 7, 0))))
    samples_after(actor, 800)
    field = field_of(actor)
    first, last = (
        point.ball.weights @ field[*point.ball.cells.T] for point in (ball_at((6, 7, 0)), ball_at((8, 0, 9), 2))
    )
    assert samples_after(actor, 1)[0] == pytest.approx(
        [*first, field[5, 5, 5], *last], abs=1e-5 * float(abs(field).max())
    )


@pytest.mark.parametrize("wave", [Wave.TABLE, Wave.SINE])
def test_a_source_with_filters_is_the_sum_of_its_rows_playing_filtered_signals(start, wave):
    cycles = 0.03 * np.arange(700)
    values = CENTRED[:200] if wave == Wave.TABLE else np.sin(2 * np.pi * cycles) * np.minimum(cycles, 1)
    source = filtered(SampledSignal.of(values, 1) if wave == Wave.TABLE else Waveform(wave, 0.03))
    together, apart = start(SHAPE, listen=[0.8]), start(SHAPE, listen=[0.8])
    for actor in together, apart:
        samples_after(actor, 17)
    perform(together, together.set_source("s", source))
    for row, fir in enumerate(FILTERS):
        signal = SampledSignal.of(np.convolve(values, fir).astype("f4"), 1)
        perform(
            apart, apart.set_source(str(row), Source(Trajectory.at(row_of(source.trajectory.point, row)), signal, 0.5))
        )
    expected = samples_after(apart, 600)
    assert samples_after(together, 600) == pytest.approx(expected, abs=1e-4 * float(abs(expected).max()))


def test_filters_keep_their_past_through_feeds_and_a_snapshot(start):
    listen = [ball_at((7, 7, 7))]
    whole, fed = start(SHAPE, listen=listen), start(SHAPE, listen=listen)
    perform(whole, whole.set_source("s", filtered(SampledSignal.of(CENTRED, 1))))
    perform(fed, fed.set_source("s", filtered(SampledSignal.of(CENTRED[:1000], 1))))
    for actor in whole, fed:
        samples_after(actor, 900)
        perform(actor, actor.move_source("s", ball_at((2, 2, 2))))
        perform(actor, actor.move_receiver(0, ball_at((6, 7, 8))))
    perform(fed, fed.feed("s", CENTRED[1000:], MAX_STEP))
    assert np.array_equal(samples_after(fed, 50), samples_after(whole, 50))

    restored = start(SHAPE, listen=listen, snapshot=snapshot_of(fed))
    restored.set_step_limit(MAX_STEP)
    assert restored.points[0]["s"].ball.aim == {"corner": [2, 2, 2]}
    assert np.array_equal(samples_after(restored, 800), samples_after(whole, 800))


def test_a_source_that_the_table_has_no_room_for_is_rejected(start):
    actor = start(SHAPE)
    source = Source(Trajectory.at(ball_at((1, 1, 1), 100)), Waveform(Wave.SINE, 0.01), 1, filters=FILTERS[:1] * 100)
    perform(actor, actor.set_source("first", source))
    reply = reply_to(actor, actor.set_source("second", source))
    assert isinstance(reply, Rejected) and isinstance(reply.error, TooLarge)
    assert list(actor.points[0]) == ["first"]


@pytest.mark.slow
def test_a_bank_of_filters_gives_the_same_convolutions_in_any_pieces():
    rows = CENTRED[:3000].reshape(2, -1)
    bank = FirBank([Path(1, 0, FILTERS[2]), Path(1, 1, FILTERS[0]), Path(0, 0, FILTERS[1])], 2)
    whole = bank.filter(rows, 0)
    first = np.convolve(rows[1], FILTERS[2])[:1500] + np.convolve(rows[0], FILTERS[1])[:1500]
    assert whole == pytest.approx(np.array([first, FILTERS[0] * rows[1]]), abs=1e-6)
    assert np.array_equal(bank.filter(rows[:, 700 - bank.memory : 707], bank.memory), whole[:, 700:707])
