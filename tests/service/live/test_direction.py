"""Directional receivers and sources in a live `hybrid` room."""

import math

import numpy as np
import pytest

from ringd.direction.rigid_sphere import surface_pressure
from tests.service.direction import sofa_files
from tests.service.live.listening import (
    OPEN,
    RATE,
    ROOM,
    SOUND_SPEED,
    SOURCE,
    Recorder,
    during,
    ear,
    in_band,
    level,
    outside,
    record,
    samples,
    sine,
)
from tests.wire import ok

CENTRE = [4, 4, 4]
TONE = 3000


def phasors(sound, start, distance):
    """Return each channel's complex amplitude over 20 ms, relative to the free field of `TONE`."""
    times = np.arange(sound.shape[1]) / RATE - distance / SOUND_SPEED
    return 2j * distance * during(sound * np.exp(-2j * np.pi * TONE * times), start, start + 0.02).mean(axis=1)


def test_each_channel_has_its_pattern_before_and_after_a_turn(create):
    receivers = [
        ear(CENTRE, "head", type="binaural"),
        ear(CENTRE, "field", type="ambisonic"),
        ear(CENTRE, "mic", type="cardioid", facing=[0, -1, 0]),
    ]
    sim = create(**OPEN, receivers=receivers)
    assert len(sim.created["channels"]) == 7
    sim.do("set_source", name="s", position=[5.2, 5.6, 4], signal=sine(TONE))
    with Recorder(sim) as recorder:
        recorder.run_to(0.1)
        for name in "head", "field":
            sim.do("move_receiver", name=name, facing=[0, 1, 0])
        recorder.run_to(0.3)
    ka = np.array([2 * np.pi * TONE * 0.0875 / SOUND_SPEED])
    for start, (ahead, left) in (0.05, (0.6, 0.8)), (0.2, (0.8, -0.6)):
        expected = [*surface_pressure(np.array([left, -left]), ka)[:, 0], 1, left, 0, ahead, 0.1]
        np.testing.assert_allclose(phasors(recorder.sound, start, 2), expected, atol=0.01)
    assert outside(during(recorder.sound, 0.05, 0.3), TONE, 300) > 70


def test_a_source_that_turns_away_is_heard_by_its_pattern(create):
    sim = create(**OPEN, receivers=[ear([6, 4, 4])])
    sim.do("set_source", name="s", position=CENTRE, directivity="cardioid", facing=[1, 1, 0], signal=sine(TONE))
    with Recorder(sim) as recorder:
        recorder.run_to(0.1)
        sim.do("move_source", name="s", facing=[-1, 0, 1])
        recorder.run_to(0.3)
    for start, cosine in (0.05, math.sqrt(0.5)), (0.2, -math.sqrt(0.5)):
        assert phasors(recorder.sound, start, 2) == pytest.approx([(1 + cosine) / 2], abs=0.005)


@pytest.mark.slow
def test_a_diffuse_late_sound_has_the_shares_of_sn3d_and_a_third_of_it_is_left_by_a_cardioid_source(create):
    def late(**source):
        walls = {"absorption": 0.1, "scattering": 1}
        sim = create(**ROOM | {"walls": walls}, receivers=[ear(type="ambisonic", order=3)])
        sim.do("set_source", name="s", position=SOURCE, signal=samples([1.0]), **source)
        return level(during(in_band(record(sim, 0.25), 1000, 8000), 0.05, 0.25))

    levels, degrees = late(), np.sqrt(np.arange(16)).astype(int)
    np.testing.assert_allclose(levels - levels[0], -10 * np.log10(2 * degrees + 1), atol=1.2)
    assert late(directivity="cardioid")[0] - levels[0] == pytest.approx(10 * math.log10(1 / 3), abs=0.5)


@pytest.mark.slow
def test_the_late_sound_comes_from_where_the_room_still_rings_and_follows_a_turn(create):
    walls = dict.fromkeys(["x1", "y0", "y1", "z0", "z1"], "anechoic") | {"x0": {"absorption": 0, "scattering": 1}}

    def heard(facing):
        sim = create(**ROOM | {"walls": walls, "rays": 50_000}, receivers=[ear(type="cardioid")])
        sim.do("move_receiver", name="ear", facing=facing)
        sim.do("set_source", name="s", position=[2.9, 1.9, 1.5], signal=samples([1.0]))
        return level(during(in_band(record(sim, 0.05), 2000, 8000), 0.012, 0.05))[0]

    assert heard([-1, 0, 0]) > heard([1, 0, 0]) + 12


@pytest.mark.slow
def test_both_bands_add_up_to_the_rigid_sphere_through_the_crossover(create):
    head, distance = [3.2, 3.5, 3.5], 1.0
    sim = create(**OPEN | {"size": [7, 7, 7], "max_frequency": 600}, receivers=[ear(head, type="binaural")])
    sim.do("set_source", name="s", position=[3.8, 4.3, 3.5], signal=samples(np.eye(1, 961, 960)[0]))
    sound = during(record(sim, 0.04), 0.02 - 0.009, 0.02 + 0.015)  # which ends before the grid's first echo
    frequencies = np.array([400, 550, 650, 700, 750, 900, 2000, 8000])
    times = np.arange(sound.shape[1]) / RATE - 0.009 - distance / SOUND_SPEED
    heard = sound @ np.exp(-2j * np.pi * np.outer(times, frequencies)) * distance
    expected = surface_pressure(np.array([0.8, -0.8]), 2 * np.pi * frequencies * 0.0875 / SOUND_SPEED)
    np.testing.assert_allclose(heard, expected, atol=0.2)


def test_sofa_files_give_a_head_and_a_source_their_patterns(create, http):
    head, speaker = (
        ok(http.post("/v1/sofas", content=it), 201)["id"] for it in (sofa_files.head(), sofa_files.loudspeaker())
    )
    sim = create(**OPEN, receivers=[ear(CENTRE, type="binaural", hrtf=head)])
    sim.do("set_source", name="s", position=[4, 6, 4], directivity={"sofa": speaker}, signal=sine(TONE))
    for id in head, speaker:
        assert http.delete(f"/v1/sofas/{id}").status_code == 204
    left = np.array([0, 1, 0])
    expected = sofa_files.ear_gains(left) * sofa_files.loudspeaker_gains(-left) * np.exp(-2j * np.pi * TONE * 2 / RATE)
    np.testing.assert_allclose(phasors(record(sim, 0.08), 0.05, 2), expected, atol=0.01)
