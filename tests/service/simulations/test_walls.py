import numpy as np
import pytest

from tests.service.geometry.shapes import obj, two_rooms
from tests.wire import assert_problem, ok

BANDS = {"absorption": {"125": 0.05, "250": 0.2, "500": 0.6, "1000": 0.8}}
FACES = "x0", "x1", "y0", "y1", "z0", "z1"
PULSE = {"type": "ricker", "frequency": 200}
EARS = [{"name": "here", "position": [0.3, 0.3, 0.4]}, {"name": "next door", "position": [1.7, 0.4, 0.6]}]


@pytest.fixture
def flat(http, create, grid):
    """Makes two rooms with a door between them."""
    mesh = ok(http.post("/v1/meshes", params={"format": "obj", "unit": "m"}, content=obj(two_rooms())), 201)["id"]
    yield lambda door, rest="rigid": create(
        mesh=mesh, grid=grid, cell_size=0.1, materials={"door": door, "*": rest}, receivers=EARS
    )
    http.delete(f"/v1/meshes/{mesh}")


def test_an_opened_door_lets_sound_into_the_next_room(flat, grid):
    sim = flat("rigid")
    sim.do("set_source", name="clap", position=[0.5, 0.5, 0.5], signal=PULSE)
    sim.run(300)
    field = sim.field()
    assert sim.do("set_wall", name="door", wall="transparent")["step"] == 300
    cells = np.indices(field.shape).sum(axis=0) % {"cubic": 1, "fcc": 2}[grid] == 0  # the others are interpolated
    np.testing.assert_array_equal(sim.field()[cells], field[cells])
    sim.run(2000)
    here, next_door = sim.receivers()
    assert not next_door[: 300 + {"cubic": 7, "fcc": 5}[grid]].any()  # nothing travels faster than a cell a step
    assert next_door[1000:].std() > 0.2 * here[1000:].std() > 0


@pytest.mark.parametrize(("was", "wall"), [("transparent", "rigid"), ("rigid", "transparent")])
def test_whoever_stands_in_a_doorway_is_where_the_door_as_it_now_is_would_have_put_them(flat, was, wall):
    changed, built = flat(was), flat(wall)
    for sim in changed, built:
        with sim.socket() as socket:  # without waiting, so that the wall is prepared while the moves are under way
            socket.send("set_source", name="voice", position=[0.97, 0.7, 0.3], signal=PULSE)
            socket.send("move_source", name="voice", position=[0.98, 0.8, 0.3])
            socket.send("move_receiver", name="next door", position=[1.02, 0.8, 0.6])
            socket.send("set_wall", name="door", wall=wall)
            socket.send("run", steps=600)
            socket.until("completed")
    np.testing.assert_array_equal(changed.receivers(), built.receivers())
    assert changed.receivers()[1].any() == (wall == "transparent")


@pytest.mark.parametrize("wall", ["anechoic", "pressure_release", BANDS])
def test_a_changed_face_acts_as_one_that_was_always_there(create, wall):
    room = {"shape": [24, 7, 6], "receivers": [{"name": "ear", "cell": [20, 2, 2]}]}
    changed, built = create(**room), create(**room, walls={"x1": wall})
    for sim in changed, built:
        sim.do("set_source", name="hum", cell=[1, 3, 3], signal={"type": "sine", "frequency": 500})
        sim.run(20)  # by which no sound has reached that face
    changed.do("set_wall", name="x1", wall=wall)
    changed.run(400)
    built.run(400)
    np.testing.assert_allclose(changed.receivers(), built.receivers(), atol=0.01 * abs(built.receivers()).max())


@pytest.mark.slow
def test_the_field_stays_bounded_while_walls_change(create):
    sim, chance = create(shape=[10, 9, 8]), np.random.default_rng(1)
    noise = chance.standard_normal((10, 9, 8))
    sim.set_field(noise - noise.mean())
    energy = sim.run(1)["energy"]
    walls = ["rigid", "rigid", "pressure_release", {"admittance": 0.01}, {"absorption": {"125": 0.01, "1000": 0.1}}]
    for _ in range(60):
        sim.do("set_wall", name=FACES[chance.integers(6)], wall=walls[chance.integers(len(walls))])
        assert sim.run(int(chance.integers(1, 200)))["energy"] < 2 * energy
        assert abs(sim.field()).max() < 3 * abs(noise).max()


@pytest.mark.parametrize("wall", ["anechoic", "pressure_release", BANDS])
def test_what_flowed_into_a_wall_does_not_pump_the_room_up_once_it_is_rigid(create, grid, wall):
    ear = {"name": "ear", "position": [0.175] * 3}
    sim = create(shape=[12, 10, 8], grid=grid, courant=0.577, walls={"x1": wall}, receivers=[ear])
    sim.do("set_source", name="clap", position=[0.125] * 3, signal=PULSE)
    energy = sim.run(190)["energy"]
    sim.do("set_wall", name="x1", wall="rigid")
    assert sim.run(5000)["energy"] <= energy * 1.001
    heard = abs(sim.receivers()[0])
    assert heard[190:].max() < 1.5 * heard[:190].max()


@pytest.mark.slow
@pytest.mark.parametrize("rest", ["rigid", {"absorption": {"125": 0.01, "500": 0.05}}])
@pytest.mark.parametrize("kind", ["sine", "ricker", "samples"])
def test_a_door_that_shuts_on_a_sounding_source_pumps_neither_room_up(flat, kind, rest):
    sim, shut = flat("transparent", rest), flat("rigid", rest)
    burst = np.diff(np.sin(0.1 * np.arange(200)) * np.hanning(200))
    signal = {"type": "samples", "values": burst.tolist()} if kind == "samples" else {"type": kind, "frequency": 100}
    for room in sim, shut:
        room.do("set_source", name="voice", position=[0.5, 0.5, 0.5], signal=signal)
        room.run(50)
        if kind == "samples":
            room.do("feed", name="voice", values=[0])
        room.run(50)
    sim.do("set_wall", name="door", wall="rigid")
    sim.run(4000)
    shut.run(4000)
    assert abs(sim.receivers()).max() < 4 * abs(shut.receivers()).max()


@pytest.mark.parametrize("door", ["anechoic", BANDS])
def test_what_flowed_into_a_door_does_not_pump_the_rooms_up_once_it_is_open(flat, door):
    sim = flat(door)
    sim.do("set_source", name="clap", position=[0.5, 0.5, 0.5], signal=PULSE)
    sim.run(62)
    sim.do("set_wall", name="door", wall="transparent")
    sim.run(4000)
    heard = sim.receivers()[0]
    assert abs(heard[100:]).max() < 1.5 * abs(heard[:100]).max()


@pytest.mark.parametrize(("was", "wall"), [("rigid", "anechoic"), ("rigid", BANDS), ({"admittance": 1e-3},) * 2])
def test_a_change_that_stops_no_flow_keeps_the_step_before_too(create, was, wall):
    changed, built = create(shape=[6, 5, 4], walls={"x1": was}), create(shape=[6, 5, 4], walls={"x1": wall})
    fields = np.random.default_rng(2).random((2, 6, 5, 4)) * [[[[1]]], [[[-1]]]]  # the mean is rising fast
    for sim in changed, built:
        sim.set_field(fields)
    changed.do("set_wall", name="x1", wall=wall)
    changed.run(50)
    built.run(50)
    np.testing.assert_allclose(changed.field(), built.field(), rtol=1e-4)


def test_a_wall_that_is_refused_changes_nothing(create, flat):
    box, rooms = create(shape=[4, 4, 4]), flat("rigid")
    assert_problem(box.post("set_wall", name="door", wall="rigid"), 404, "'door'", "x0")
    assert_problem(box.post("set_wall", name="x0", wall="transparent"), 422, "transparent")
    assert_problem(box.post("set_wall", name="x0", wall={"material": "cheese"}), 422, "cheese")
    assert_problem(rooms.post("set_wall", name="door", wall="pressure_release"), 422, "pressure_release")
    assert box.info()["walls"] == box.created["walls"] and rooms.info()["materials"] == rooms.created["materials"]
