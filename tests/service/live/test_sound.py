"""What a live `hybrid` room sounds like while nothing moves."""

import io
import math

import numpy as np
import pytest
from scipy import signal

from tests.service.live.listening import (
    OPEN,
    PLACE,
    RATE,
    ROOM,
    SOUND_SPEED,
    SOURCE,
    Recorder,
    during,
    ear,
    in_band,
    level,
    noise,
    record,
    samples,
    sine,
)
from tests.wire import ok

CENTRE, BESIDE = [3.5, 3.8, 4.1], [4.6, 4.3, 3.9]
DISTANCE = math.dist(CENTRE, BESIDE)


def ricker(times, frequency):
    squares = (np.pi * frequency * times) ** 2
    return (1 - 2 * squares) * np.exp(-squares)


@pytest.mark.parametrize("frequency", [250, 4000])
def test_a_pulse_in_free_field_arrives_whole_and_at_its_true_time(create, frequency):
    sim = create(**OPEN, receivers=[ear(BESIDE)])
    with Recorder(sim) as recorder:
        start = recorder.run_to(0.03)
        sim.do(
            "set_source", name="s", position=CENTRE, signal={"type": "ricker", "frequency": frequency, "amplitude": 2}
        )
        recorder.run_to(0.14)
    heard = during(recorder.sound[0], 0, start + 0.016)
    times = np.arange(len(heard)) / RATE - start - 1.5 / frequency - DISTANCE / SOUND_SPEED
    np.testing.assert_allclose(heard, 2 * ricker(times, frequency) / DISTANCE, atol=0.1 if frequency < 1000 else 0.002)


@pytest.mark.parametrize(("frequency", "rate"), [(1000, 48_000), (19_000, 44_100), (3000, 8000)])
def test_a_high_tone_has_the_amplitude_and_phase_of_a_spherical_wave(create, frequency, rate):
    sim = create(**OPEN, receivers=[ear(BESIDE)])
    sim.do("set_source", name="s", position=CENTRE, signal=sine(frequency))
    heard = record(sim, 0.1, sample_rate=rate)[0]
    expected = np.sin(2 * np.pi * frequency * (np.arange(len(heard)) / rate - DISTANCE / SOUND_SPEED)) / DISTANCE
    np.testing.assert_allclose(heard[rate // 20 :], expected[rate // 20 :], atol=0.002)
    assert not sim.receivers().any()


@pytest.mark.slow
def test_the_kernel_gets_only_the_low_band_of_a_recording_and_none_of_its_mean(create):
    sim = create(**ROOM | {"walls": {"material": "carpet"}}, receivers=[ear()])
    sim.do("set_source", name="s", position=SOURCE, signal=samples(noise(1.0) + 0.1))
    sim.run(round(1 / sim.dt))
    wave = sim.receivers()[0, round(0.4 / sim.dt) :]
    frequencies, power = signal.welch(wave, 1 / sim.dt, "blackmanharris", 256)
    assert power[frequencies > 600].max() < 1e-4 * power.max()
    assert abs(wave.mean()) < 0.1 * wave.std()


def decay_time(response):
    remaining = 10 * np.log10(np.cumsum(response[::-1] ** 2)[::-1] / np.sum(response**2))
    chosen = np.flatnonzero((remaining < -5) & (remaining > -30))
    return -60 / np.polyfit(chosen / RATE, remaining[chosen], 1)[0]


@pytest.mark.slow
def test_an_impulse_at_the_very_start_gives_the_stored_response(create, http):
    walls = {"absorption": {"125": 0.15, "500": 0.2, "2000": 0.3, "8000": 0.4}, "scattering": 0.3}
    others = np.random.default_rng(0).uniform([2, 0.3, 0.3], [3.7, 2.7, 2.2], (3, 3)).tolist()
    room = ROOM | {"walls": walls, "rays": 20_000, "receivers": [ear(at, str(at)) for at in (PLACE, *others)]}
    sim = create(**room)
    sim.do("set_source", name="s", position=SOURCE, signal=samples([1.0]))
    live = record(sim, 0.5)
    id = ok(http.post("/v1/responses", json=room | {"source": SOURCE, "duration": 0.5}), 201)["id"]
    stored = np.load(io.BytesIO(http.get(f"/v1/responses/{id}/response?wait=true&sample_rate={RATE}").content))

    for centre in 63, 125, 250, 500, 1000, 2000, 4000, 8000:
        ours, theirs = (in_band(each, centre / 2**0.5, centre * 2**0.5) for each in (live, stored))
        assert level(ours).mean() == pytest.approx(level(theirs).mean(), abs=1 if centre < 2000 else 0.5), centre
        times = [np.mean([*map(decay_time, each)]) for each in (ours, theirs)]
        assert times[0] == pytest.approx(times[1], rel=0.1), centre
    assert np.corrcoef(*(in_band(each[0], 40, 250) for each in (live, stored)))[0, 1] > 0.98
    direct = math.dist(SOURCE, PLACE) / SOUND_SPEED
    ours, theirs = (during(each[0], direct - 0.001, direct + 0.001) for each in (live, stored))
    np.testing.assert_allclose(ours, theirs, atol=0.02 * theirs.max())


@pytest.mark.slow
def test_close_receivers_hear_a_late_sound_that_is_coherent_as_a_diffuse_field_is(create):
    spacing = 0.06
    receivers = [ear(), ear(np.add(PLACE, [0, spacing, 0]).tolist(), "next")]
    sim = create(**ROOM | {"walls": {"absorption": 0.1, "scattering": 1}}, receivers=receivers)
    sim.do("set_source", name="s", position=SOURCE, signal=samples([1.0]))
    late = during(record(sim, 0.5), 0.05, 0.5)
    for centre in 700, 1500, 2900, 4300:
        band = in_band(late, centre - 150, centre + 150) * np.exp(np.arange(late.shape[1]) / RATE * 8)
        assert np.corrcoef(band)[0, 1] == pytest.approx(np.sinc(2 * centre * spacing / SOUND_SPEED), abs=0.15)


@pytest.mark.slow
def test_sources_add_up_and_a_removed_one_rings_on(create):
    def play(*names):
        sim = create(**ROOM, receivers=[ear()])
        for name in names:
            sim.do("set_source", name=name, position={"a": SOURCE, "b": [2, 2.5, 1]}[name], signal=sine(ord(name) * 20))
        with Recorder(sim) as recorder:
            recorder.run_to(0.2)
            sim.do("set_source", name=names[0], signal=None)
            if names == ("a", "b"):
                sim.do("set_source", name="b", signal=None)
            recorder.run_to(0.7)
        return recorder.sound[0]

    both = play("a", "b")
    np.testing.assert_allclose(both, play("a") + play("b"), atol=1e-5)
    steady = level(during(both, 0.15, 0.2))
    assert steady - 20 < level(during(both, 0.22, 0.24)) < steady and level(during(both, 0.55, 0.6)) < steady - 60


def test_a_sudden_start_leaves_no_checkerboard_in_the_field(create):
    sim = create(**ROOM | {"max_frequency": 178}, receivers=[])
    sim.do("set_source", name="s", position=SOURCE, signal=samples([1]))
    spreads = []
    for seconds in 0.02, 0.8:  # by then, only the shortest waves are left
        sim.run(round(seconds / sim.dt))
        spreads.append(sim.field().std())
    assert spreads[1] < 0.08 * spreads[0]
