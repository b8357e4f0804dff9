"""The field against closed forms and a float64 reference."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from ringd.rooms.admittance import admittance_for
from tests.reference import FACES, Room, assert_close, noise
from tests.wire import Sim

WALLS = st.sampled_from(["rigid", "pressure_release", "anechoic", {"admittance": 0.2}, {"admittance": 7}])
SIDES = st.sampled_from([1, 2, 3, 4, 5, 7, 13, 16, 31])


def ricker(t, frequency):
    a = (np.pi * frequency * (t - 1.5 / frequency)) ** 2
    return (1 - 2 * a) * np.exp(-a)


@settings(max_examples=40)
@given(
    shape=st.tuples(SIDES, SIDES, SIDES),
    walls=st.fixed_dictionaries(dict.fromkeys(FACES, WALLS)),
    courant=st.sampled_from([0.2, 0.5, 0.577, 3**-0.5]),
    damping=st.sampled_from([1, 0.98]),
    where=st.tuples(*[st.floats(0, 1)] * 3),
    kernel=st.sampled_from(["on_chip", "streaming", "plain", "walled"]),
)
def test_any_box_follows_the_reference(http, shape, walls, courant, damping, where, kernel):
    position = [0.05 * side * share for side, share in zip(shape, where, strict=True)]
    physics = {"shape": shape, "walls": walls, "courant": courant, "damping": damping}
    sim = Sim(http, **physics, receivers=[{"name": "a", "position": position}], options={"kernel": kernel})
    room = Room(**physics)
    room.now, room.before = start = noise((2, *shape)).astype(float)
    weights = room.weights(position)
    sim.set_field(start)
    sim.do("inject", position=position, amplitude=2)
    sim.do(
        "set_source",
        name="s",
        position=position,
        signal={"type": "ricker", "frequency": 900, "amplitude": 0.01},
    )
    room.now, room.before = room.now + 2 * weights, room.before + 2 * weights
    heard, peak = [], 0
    for step in range(25):
        heard.append((weights * room.now).sum())
        room.step([(weights, 0.01 * ricker(step * sim.dt, 900))])
        peak = max(peak, abs(room.now).max())

    done = sim.run(25)

    np.testing.assert_allclose(sim.field(), room.now, atol=1e-4 * peak)
    np.testing.assert_allclose(sim.receivers()[0], heard, atol=1e-4 * peak)
    assert done["energy"] == pytest.approx(room.energy(), rel=1e-3, abs=1e-4 * peak**2)
    assert done["sum_squares"] == pytest.approx((sim.field().astype(float) ** 2).sum(), rel=1e-12)
    sim.delete()


@pytest.mark.parametrize("walls", ["rigid", "pressure_release"])
def test_a_mode_turns_at_its_exact_frequency(create, walls):
    shape, orders, steps = (12, 17, 9), (2, 1, 3), 400
    if walls == "rigid":
        angles = [np.pi * m / n for m, n in zip(orders, shape, strict=True)]
        factors = [np.cos(angle * (np.arange(n) + 0.5)) for angle, n in zip(angles, shape, strict=True)]
    else:
        angles = [np.pi * m / (n + 1) for m, n in zip(orders, shape, strict=True)]
        factors = [np.sin(angle * (np.arange(n) + 1)) for angle, n in zip(angles, shape, strict=True)]
    mode = np.einsum("i,j,k->ijk", *factors)
    turn = 2 * np.arcsin(0.5 * np.sqrt(sum(np.sin(angle / 2) ** 2 for angle in angles)))
    sim = create(shape=shape, walls=walls, courant=0.5, receivers=[{"name": "a", "cell": [1, 2, 0]}])

    sim.set_field(np.stack([mode, mode * np.cos(turn)]))
    sim.run(steps)

    assert_close(sim.receivers()[0], mode[1, 2, 0] * np.cos(turn * np.arange(steps)), 3e-4)
    np.testing.assert_allclose(sim.field(), mode * np.cos(turn * steps), atol=3e-4)


def test_source_and_receiver_can_swap_places(create):
    def heard(source, receiver):
        walls = {"x0": {"absorption": 0.4}, "y1": "anechoic", "z0": "pressure_release"}
        sim = create(shape=[14, 11, 9], walls=walls, receivers=[{"name": "a", "position": receiver}])
        sim.do("set_source", name="s", position=source, signal={"type": "ricker", "frequency": 500})
        sim.run(300)
        return sim.receivers()

    at_a_wall, in_the_air = [0.01, 0.54, 0.2], [0.41, 0.17, 0.33]
    assert_close(heard(at_a_wall, in_the_air), heard(in_the_air, at_a_wall))


def test_nothing_moves_faster_than_a_cell_a_step(create):
    sim = create(shape=[21, 21, 21])
    sim.do("inject", cell=[10, 10, 10], amplitude=1)
    sim.run(7)
    distance = np.abs(np.indices((21, 21, 21)) - 10).sum(axis=0)
    field = sim.field()
    assert not field[distance > 7].any()
    assert field[distance == 7].all()


@pytest.mark.parametrize("cell_size", [0.05, 0.08])
def test_free_field_pressure_is_the_delayed_signal_over_distance(create, cell_size):
    middle, distance = np.array([3.01, 2.98, 3.0]), 0.8
    receivers = [{"name": "a", "position": list(middle + distance / np.sqrt(3))}]
    sim = create(size=[6, 6, 6], cell_size=cell_size, walls="anechoic", receivers=receivers)
    sim.do(
        "set_source",
        name="s",
        position=list(middle),
        signal={"type": "ricker", "frequency": 200, "amplitude": 3},
    )
    steps = int(0.014 / sim.dt)
    sim.run(steps)
    assert_close(sim.receivers()[0], 3 * ricker(np.arange(steps) * sim.dt - distance / 343, 200) / distance, 0.05)


@pytest.mark.parametrize("admittance", [0.1, 0.5, 1, 3])
def test_a_plane_wave_reflects_by_the_walls_admittance(create, admittance):
    sim = create(shape=[1200, 1, 1], courant=0.5, walls={"x1": {"admittance": admittance}})
    x = np.arange(1200)
    sim.set_field(np.stack([np.exp(-(((x - 900 + back) / 40) ** 2)) for back in (0, 0.5)])[..., None, None])
    sim.run(1200)
    assert sim.field()[899, 0, 0] == pytest.approx((1 - admittance) / (1 + admittance), abs=0.01)


@pytest.mark.parametrize("absorption", [1e-8, 0.01, 0.3, 0.7, 0.94])
def test_absorption_is_that_of_random_incidence(absorption):
    y = admittance_for(absorption)
    paris, _ = quad(lambda cos: 2 * cos * 4 * y * cos / (cos + y) ** 2, 0, 1, epsabs=0)
    assert paris == pytest.approx(absorption, rel=1e-6) and y < 0.638


def test_an_absorbing_wall_is_its_admittance(create):
    fields = []
    for wall in ({"absorption": 0.3}, {"admittance": admittance_for(0.3)}, "rigid"):
        sim = create(shape=[6, 5, 4], walls=wall)
        sim.set_field(noise((6, 5, 4)))
        sim.run(30)
        fields.append(sim.field())
    assert np.array_equal(fields[0], fields[1]) and not np.allclose(fields[0], fields[2])


@pytest.mark.slow
@pytest.mark.parametrize("courant", [0.3, 0.41, 0.5, 0.55, 0.577, 3**-0.5])
def test_a_million_steps_stay_bounded_and_keep_their_energy(create, courant):
    sim = create(shape=[5, 6, 7], courant=courant, progress_interval=10**6)
    sim.set_field(1 + noise((5, 6, 7)))
    before = sim.do("get_progress")
    after = sim.run(10**6)
    assert after["energy"] == pytest.approx(before["energy"], rel=1e-3)
    assert abs(sim.field()).max() < 10


@pytest.mark.parametrize("admittance", [0.01, 1, 1e4, 1e38])
def test_no_wall_adds_energy(create, admittance):
    sim = create(shape=[5, 6, 7], walls={"admittance": admittance}, progress_interval=10**6)
    sim.set_field(noise((5, 6, 7)))
    before = sim.do("get_progress")["energy"]
    assert sim.run(100_000)["energy"] < before


def test_a_decaying_field_never_lingers_in_the_subnormals(create):
    sim = create(shape=[6, 6, 6], damping=0.9)
    sim.set_field(noise((6, 6, 6)))
    for _ in range(12):
        sim.run(200)
        magnitudes = abs(sim.field())
        assert not ((magnitudes > 0) & (magnitudes < np.finfo(np.float32).tiny)).any()
    assert magnitudes.max() < 1e-30


def test_splitting_and_interrupting_a_run_changes_no_bit(create):
    def outcome(pieces):
        sim = create(shape=[70, 61, 47], walls={"absorption": 0.2}, receivers=[{"name": "a", "position": [1, 1, 1]}])
        sim.do("set_source", name="s", position=[1.1, 0.9, 1], signal={"type": "sine", "frequency": 300})
        for steps in pieces:
            done = sim.run(steps)
            field = sim.field()
        return field.tobytes(), sim.receivers().tobytes(), done["energy"]

    assert outcome([230]) == outcome([1, 2, 97, 13, 117])
