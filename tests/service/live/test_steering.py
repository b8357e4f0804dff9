"""Moves, doors and feeds in a live `hybrid` room."""

import itertools
import math

import numpy as np
import pytest

from ringd import example
from tests.service.geometry.shapes import obj, two_rooms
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
    outside,
    record,
    samples,
    sine,
)
from tests.wire import ok


@pytest.mark.slow
@pytest.mark.parametrize("command", ["move_source", "move_receiver"])
def test_after_a_move_the_room_sounds_as_if_it_had_begun_there(create, command):
    def play(source, place, move):
        sim = create(**ROOM, receivers=[ear(place, "it")])
        sim.do("set_source", name="it", position=source, signal=samples(noise(1.0)))
        with Recorder(sim) as recorder:
            recorder.run_to(0.1)
            if move:
                sim.do(command, name="it", position=move)
            recorder.run_to(0.9)
        return recorder.sound[0]

    there = [2.0, 2.4, 0.7]
    moved = play(SOURCE, PLACE, there)
    began_there = play(*((there, PLACE) if command == "move_source" else (SOURCE, there)), None)
    assert level(during(moved - began_there, 0.6, 0.8)) < level(began_there) - 40
    assert level(during(moved - began_there, 0.03, 0.1)) > level(began_there) - 6


def test_both_bands_fade_over_the_same_sixty_milliseconds(create):
    near, far, source = [4.5, 4, 4], [4, 4, 4.9], [4, 4, 4]

    def play(place, move=None):
        sim = create(**OPEN, receivers=[ear(place)])
        sim.do("set_source", name="low", position=source, signal=sine(100))
        sim.do("set_source", name="high", position=source, signal=sine(2 * SOUND_SPEED / 0.4))
        with Recorder(sim) as recorder:
            time = recorder.run_to(0.1)
            if move:
                sim.do("move_receiver", name="ear", position=move)
            recorder.run_to(0.3)
        return time, recorder.sound[0]

    (time, moved), (_, before), (_, after) = play(near, far), play(near), play(far)
    x = np.clip((np.arange(len(moved)) / RATE - time) / 0.06, 0, 1)
    expected = before + (after - before) * x**3 * (10 - 15 * x + 6 * x**2)
    np.testing.assert_allclose(during(moved, 0.05, 0.2), during(expected, 0.05, 0.2), atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("speed", [None, 1])
def test_a_drag_and_new_walls_make_no_click(create, speed):
    sim = create(**ROOM, receivers=[ear()])
    sim.do("set_source", name="s", position=SOURCE, signal=sine(2000))
    with Recorder(sim) as recorder:
        for number in range(25):
            recorder.run_to(0.3 + 0.017 * number, speed=speed)
            sim.do("move_receiver", name="ear", position=[2.9 - 0.03 * number, 2.1, 1.5])
            if number % 5 == 2:
                sim.do("move_source", name="s", position=[1.1, 0.9 + 0.05 * number, 1.3])
            if number == 13:
                sim.do("set_wall", name="x1", wall="anechoic")
        recorder.run_to(1.2, speed=speed)
    assert outside(recorder.sound[:, round(0.27 * RATE) :], 2000, 300) > 70


@pytest.mark.slow
def test_a_door_lets_the_high_band_into_the_next_room_and_shuts_it_out(create, http):
    mesh = ok(http.post("/v1/meshes?format=obj&unit=m", content=example.MESH.read_bytes()), 201)["id"]
    shut = {"absorption": 0.1}
    booth = ear(example.RECEIVERS["booth"])
    sim = create(
        mesh=mesh, materials=example.MATERIALS | {"Door": shut}, method="hybrid", max_frequency=200, receivers=[booth]
    )
    sim.do("set_source", name="s", position=example.SOURCE, signal=sine(1500))
    with Recorder(sim) as recorder:
        for time, wall in (0.9, "transparent"), (1.4, shut):
            recorder.run_to(time)
            sim.do("set_wall", name="Door", wall=wall)
        recorder.run_to(1.9)
    sound = recorder.sound[0]
    assert not during(sound, 0, 0.89).any() and abs(during(sound, 1.5, 1.8)).max() < 1e-6
    assert level(during(sound, 1.0, 1.4)) > -30
    assert outside(sound, 1500, 300) > 70
    assert sim.info()["materials"]["Door"]["absorption"]["4000"] == 0.1


@pytest.mark.slow
@pytest.mark.parametrize(("grid", "directivity"), [("fcc", "omni"), ("cubic", "talker")])
def test_a_door_that_shuts_leaves_no_offset(create, http, grid, directivity):
    mesh = ok(http.post("/v1/meshes?format=obj&unit=m", content=obj(two_rooms())), 201)["id"]
    room = {"mesh": mesh, "materials": {"*": {"absorption": 0.4}, "door": "transparent"}, "grid": grid, "rays": 200}
    sim = create(**room, method="hybrid", max_frequency=500, bandwidth=2000, receivers=[ear([0.3, 0.3, 0.4])])
    sim.do("set_source", name="s", position=[0.6, 0.6, 0.5], directivity=directivity, signal=sine(200))
    with Recorder(sim) as recorder:
        for time, wall in (0.2, "rigid"), (0.4, "transparent"), (0.6012, "rigid"):
            recorder.run_to(time)
            sim.do("set_wall", name="door", wall=wall)
        recorder.run_to(0.85)
    for start in 0.3, 0.5, 0.7:
        sound = during(recorder.sound, start, start + 0.05)
        assert abs(sound.mean()) < 0.02 * sound.std()


@pytest.mark.slow
@pytest.mark.parametrize("rate", [44_100, 8000])
def test_pieces_that_are_fed_in_time_sound_like_one_recording(create, rate):
    values = noise(0.6)[: rate // 2]
    whole = create(**ROOM, receivers=[ear()])
    whole.do("set_source", name="s", position=SOURCE, signal=samples(values, rate) | {"amplitude": 0.5})
    expected = record(whole, 0.6)

    sim, cuts = create(**ROOM, receivers=[ear()]), [*range(rate // 10, len(values), rate // 27), len(values)]
    sim.do("set_source", name="s", position=SOURCE, signal=samples(values[: cuts[0]], rate) | {"amplitude": 0.5})
    with Recorder(sim) as recorder:
        for first, stop in itertools.pairwise(cuts):
            recorder.run_to(first / rate - 0.02)
            sim.do("feed", name="s", values=values[first:stop].tolist())
        recorder.run_to(0.7)
    np.testing.assert_allclose(during(recorder.sound, 0, 0.6), expected, atol=1e-4 * abs(expected).max())


@pytest.mark.slow
@pytest.mark.parametrize("directivity", ["omni", "talker"])
@pytest.mark.parametrize("tone", [sine(120), samples(np.sin(np.arange(RATE) * 2 * np.pi * 120 / RATE))])
def test_a_source_that_is_cut_off_leaves_no_offset(create, http, tone, directivity):
    sim = create(**ROOM | {"walls": {"material": "carpet"}, "bandwidth": 2000}, receivers=[ear()])
    with Recorder(sim) as recorder:
        for time, position in (0.3, SOURCE), (0.62, [2, 1, 1]):
            sim.do("set_source", name="s", position=position, directivity=directivity, signal=tone)
            recorder.run_to(time)
        sim.do("set_source", name="s", signal=None)
        assert ok(http.get(f"{sim.path}/places"))["sources"] == []
        recorder.run_to(0.64)
        sim.do("set_wall", name="x0", wall="rigid")
        recorder.run_to(1.5)
    assert abs(during(recorder.sound, 1.2, 1.4).mean()) < 0.3 * during(recorder.sound, 0.2, 0.3).std()  # not 20 times


@pytest.mark.slow
def test_values_fed_to_a_dry_source_start_at_their_step_in_both_bands(create):
    sim = create(**ROOM, receivers=[ear()])
    sim.do("set_source", name="s", position=SOURCE, signal=samples([1.0]))
    with Recorder(sim) as recorder:
        again = recorder.run_to(0.6)
        sim.do("feed", name="s", values=[1.0])
        recorder.run_to(1.1)
    sound = recorder.sound[0]
    delayed = np.fft.irfft(np.fft.rfft(during(sound, 0, 0.5), RATE) * np.exp(-2j * np.pi * np.arange(24_001) * again))
    direct = again + math.dist(SOURCE, PLACE) / SOUND_SPEED
    for band in (60, 200), (500, 10_000):
        first, second = (during(in_band(each, *band), direct + 0.01, 0.9) for each in (delayed, sound))
        assert level(first - second) < level(first) - 25


@pytest.mark.slow
def test_an_object_stops_both_bands_until_it_is_made_transparent(create):
    wool = {"porous": {"thickness": 0.1, "flow_resistivity": 10_000}}
    screen = {"name": "screen", "polygon": [[2, 0, 0], [2, 3, 0], [2, 3, 2.5], [2, 0, 2.5]], "wall": wool}
    sim = create(**ROOM, objects=[screen], receivers=[ear()])
    for frequency in 100, 1500:
        sim.do("set_source", name=str(frequency), position=SOURCE, signal=sine(frequency))
    with Recorder(sim) as recorder:
        recorder.run_to(0.2)
        sim.do("set_wall", name="screen", wall="transparent")
        recorder.run_to(0.6)
    assert not during(recorder.sound[0], 0, 0.1).any()
    tones = abs(np.fft.rfft(during(recorder.sound[0], 0.35, 0.45), norm="forward"))
    assert min(tones[10], tones[150]) > 0.01
