"""Directional sources and receivers of a running simulation."""

import numpy as np
import pytest
from scipy import signal

from ringd.daemon.launcher import local_daemon
from ringd_client import Client
from ringd_client.models import Samples, SamplesEvent, Sine
from tests.service.acoustics.echograms import dft
from tests.service.direction import sofa_files
from tests.service.direction.closed_forms import harmonics_near, sphere_near, unit
from tests.service.geometry.shapes import obj, two_rooms
from tests.wire import assert_problem

TONE = {"type": "sine", "frequency": 300}
AT = {"position": (2.0, 1.3, 1.1)}
RECEIVERS = [
    {"name": "head", "type": "binaural"} | AT,
    {"name": "omni"} | AT,
    {"name": "sphere", "type": "ambisonic", "order": 3} | AT,
]
ROOM = {"size": (3, 2.5, 2.2), "walls": "anechoic", "max_frequency": 400, "grid": "fcc", "receivers": RECEIVERS}
VOICE = np.diff(np.random.default_rng(0).standard_normal(6001)).astype(np.float32)


def run(sim, seconds):
    return sim.run(round(seconds / sim.dt))["step"]


def tone_of(sim):
    """Run on, and return the complex amplitude of each channel."""
    first = run(sim, 0.3)
    run(sim, 0.1)
    heard = sim.get("receivers", start=first)[0]
    times = (first + np.arange(heard.shape[1])) * sim.dt
    window = np.hanning(len(times))
    return heard @ (window * np.exp(-2j * np.pi * TONE["frequency"] * times)) * 2 / window.sum()


@pytest.mark.parametrize("grid", ["fcc", pytest.param("cubic", marks=pytest.mark.slow)])
def test_the_channels_have_their_patterns_and_true_times(create, grid):
    path, frequencies, times = np.array([0.71, 0.52, -0.43]), [600, 750, 900], np.arange(-40, 40) / 8000
    receivers = [each | {"position": list(2.5 - path / 2)} for each in RECEIVERS]
    sim = create(size=[5, 5, 5], max_frequency=1000, grid=grid, receivers=receivers)
    burst = np.sin(2 * np.pi * 750 * times) * np.exp(-((times / 0.0012) ** 2) / 2)
    sim.do(
        "set_source",
        name="s",
        position=list(2.5 + path / 2),
        signal={"type": "samples", "values": list(burst), "sample_rate": 8000},
    )
    steps = run(sim, 0.014)
    assert sim.receivers().shape == (19, steps) and len(sim.created["channels"]) == 19
    heard = dft(sim.receivers().T, 1 / sim.dt, frequencies).T
    ears = [sphere_near(side * unit(path)[1], np.linalg.norm(path), frequencies) for side in (1, -1)]
    assert abs(heard / heard[2] - [*ears, np.ones(3), *harmonics_near(3, path, frequencies)]).max() < 0.09


def test_a_receiver_turns_and_moves_without_a_click(create):
    sim = create(**ROOM)
    sim.do("set_source", name="s", position=[0.6, 0.5, 1.3], signal=TONE)
    before, first = tone_of(sim), sim.info()["step"]
    for name in "head", "omni", "sphere":
        sim.do("move_receiver", name=name, facing=[-1, 0, 0])
    after = tone_of(sim)
    signs = [1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1]
    assert abs(after - [*before[1::-1], *signs * before[2:]]).max() < 0.002

    for name in "head", "omni", "sphere":
        sim.do("move_receiver", name=name, position=[1.9, 1.8, 0.9])
    there = create(
        **ROOM | {"receivers": [each | {"position": [1.9, 1.8, 0.9], "facing": [-1, 0, 0]} for each in RECEIVERS]}
    )
    there.do("set_source", name="s", position=[0.6, 0.5, 1.3], signal=TONE)
    assert abs(tone_of(sim) - tone_of(there)).max() < 0.002
    heard = sim.get("receivers", start=first - 200)[0]
    others = signal.sosfiltfilt(signal.butter(6, [170, 500], "bandstop", output="sos", fs=1 / sim.dt), heard)
    assert abs(others[:, 150:-150]).max() < 0.01 * abs(heard).max()


def test_a_source_turns_without_a_click_and_keeps_its_directivity_as_it_moves(create):
    def playing(**fields):
        sim = create(**ROOM | {"receivers": RECEIVERS[1:2]})
        sim.do("set_source", name="s", signal=TONE, directivity="cardioid", **fields)
        return sim

    sim = playing(position=[0.9, 1.2, 1.1])
    ahead, first = tone_of(sim), sim.info()["step"]
    sim.do("move_source", name="s", facing=[-1, 0, 0])
    assert abs(tone_of(sim)) < 0.25 * abs(ahead)
    sim.do("move_source", name="s", position=[1, 0.6, 0.8])
    assert tone_of(sim) == pytest.approx(tone_of(playing(position=[1, 0.6, 0.8], facing=[-1, 0, 0])), abs=0.002)
    heard = sim.get("receivers", start=first - 200)[0]
    others = signal.sosfiltfilt(signal.butter(6, [170, 500], "bandstop", output="sos", fs=1 / sim.dt), heard)
    assert abs(others[:, 150:-150]).max() < 0.001 * abs(heard).max()


def test_a_stream_and_a_history_have_the_same_channels_as_the_whole_recording(client):
    with client.create_simulation(**ROOM) as whole, client.create_simulation(**ROOM, history=0.05) as brief:
        for room in whole, brief:
            room.set_source("voice", Samples(values=VOICE, sample_rate=2000), position=(0.6, 0.5, 1.3))
            room.run(900)
        stream = brief.subscribe(receivers={"start": 850})
        for steps in 1, 7, 1000:
            brief.run(steps)
        brief.terminate()
        streamed = np.hstack([event.array for event in stream if isinstance(event, SamplesEvent)])
        whole.run(1008)
        expected, kept = whole.receivers(), brief.receivers()
        assert np.array_equal(streamed, expected[:, 850:])
        assert kept.shape[1] == np.ceil(0.05 / brief.dt) and np.array_equal(kept, expected[:, -kept.shape[1] :])


@pytest.mark.slow
def test_a_door_that_shuts_takes_the_cells_behind_it_out_of_the_balls(client):
    mesh = client.upload_mesh(obj(two_rooms()), format="obj", unit="m")
    ear = {"name": "ear", "position": (1.08, 0.8, 0.6), "type": "ambisonic"}
    materials = {"*": "rigid", "door": "transparent"}
    with client.create_simulation(mesh=mesh.id, cell_size=0.07, materials=materials, receivers=[ear]) as flat:
        flat.set_source("talker", Sine(frequency=200), position=(0.92, 0.8, 0.3), directivity="talker")
        flat.set_wall("door", "rigid")
        flat.run(100)
        assert flat.field().any() and not flat.receivers().any()
        flat.set_wall("door", "transparent")
        flat.run(100)
        assert flat.receivers().any(axis=1).all()


@pytest.mark.parametrize("tape", [False, True])
def test_a_wall_that_turns_rigid_does_not_pump_the_room_up(create, tape):
    sim = create(**ROOM | {"size": (1.2, 1, 0.9), "receivers": [{"name": "omni", "position": (0.2, 0.3, 0.2)}]})
    values = list(np.diff([0, 0, *np.sin(np.arange(2000) * 0.3)], 2))  # which takes back all the air that it moves
    playing = {"type": "samples", "values": values} if tape else TONE | {"frequency": 100}
    sim.do("set_source", name="s", position=[0.7, 0.5, 0.5], signal=playing, directivity={"piston": 0.3})
    sim.run(203)
    for face in "x0", "x1", "y0", "y1", "z0", "z1":
        sim.do("set_wall", name=face, wall="rigid")
    sim.run(1500)
    heard = sim.receivers()[0]
    assert abs(heard[-300:].mean()) < abs(heard[203:300]).max()


def test_a_source_among_a_receivers_cells_gets_a_warning_until_they_part(create):
    sim = create(**ROOM)
    sim.do("set_source", name="s", position=[2.1, 1.3, 1.1], signal=TONE)
    assert any("among the cells" in warning for warning in sim.info()["warnings"])
    sim.do("move_source", name="s", position=[0.6, 0.5, 1.3])
    assert sim.info()["warnings"] == sim.created["warnings"]


def test_a_turn_that_cannot_be_made_is_rejected_and_changes_nothing(create):
    sim = create(**ROOM)
    sim.do("move_receiver", name="head", up=[0, 1, 0])
    assert_problem(sim.post("move_receiver", name="head", facing=[0, 1, 0]), 422, "up lies along facing")
    assert_problem(sim.post("move_receiver", name="head", position=[9, 1, 1]), 422, "outside the grid")
    assert_problem(sim.post("move_source", name="nobody", facing=[0, 1, 0]), 404, "nobody")
    missing = {"name": "s", "position": [1, 1, 1], "signal": TONE, "directivity": {"sofa": "missing"}}
    assert_problem(sim.post("set_source", **missing), 404, "SOFA")
    sim.do("move_receiver", name="head", facing=[0, 0, 1])


@pytest.mark.slow
@pytest.mark.parametrize("crash", [False, True])
def test_turns_that_are_under_way_go_on_after_a_restart(tmp_path, client, crash):
    def before(client):
        head, speaker = (client.upload_sofa(file) for file in (sofa_files.head(), sofa_files.loudspeaker()))
        room = client.create_simulation(**ROOM | {"receivers": [RECEIVERS[0] | {"hrtf": head.id}, *RECEIVERS[1:]]})
        voice = Samples(values=VOICE[:1000], sample_rate=2000)
        room.set_source("voice", voice, position=(0.6, 0.5, 1.3), directivity={"sofa": speaker.id})
        room.set_source("tone", Sine(frequency=90), position=(1, 2, 1), directivity="cardioid", up=(0, 1, 1))
        for file in head, speaker:
            client.delete_sofa(file.id)
        room.run(1200)
        room.feed("voice", VOICE[1000:])
        for facing in (0, 1, 0), (1, 1, 1):  # the second waits for the first
            room.move_source("voice", facing=facing)
            room.move_receiver("head", facing=facing)
            room.run(50)
        return room

    def after(room):
        stream = room.subscribe(receivers={})
        room.move_source("tone", facing=(-1, 0, 0))
        room.move_receiver("head", position=(1.5, 1, 1))
        room.set_wall("x1", "rigid")
        room.run(1000)
        room.terminate()
        streamed = np.hstack([event.array for event in stream if isinstance(event, SamplesEvent)])
        return np.hstack([room.receivers(), streamed])

    with local_daemon("--data-dir", str(tmp_path)) as daemon, Client(daemon.url, retry_for=150) as first:
        room = before(first)
        if crash:
            daemon.kill_server()
            heard = after(room)
    if not crash:
        with local_daemon("--data-dir", str(tmp_path)) as daemon, Client(daemon.url) as second:
            heard = after(second.simulation(room.id))
    assert heard.any(axis=1).all() and np.array_equal(heard, after(before(client)))
