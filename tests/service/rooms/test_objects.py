"""Objects in boxes and meshes: rooms that must sound like plainer ones, areas, changes, and things in the way."""

import numpy as np
import pytest

from ringd_client import AsyncClient, models
from tests.service.geometry.shapes import U_SHAPE, box, panel, upload
from tests.service.responses.test_full_band import finished, read, samples
from tests.service.rooms.physical import miki, paris, porous
from tests.service.store.lives import Lives
from tests.wire import Sim, assert_problem, ok

SIZE, SOURCE = [3, 2.4, 2], [0.6, 0.7, 0.8]
EAR = [{"name": "ear", "position": [1.4, 1.5, 1.1]}]
CARPET, WOOL = {"material": "carpet"}, porous(0.1, 10_000)
WALLS = {"x0": {"absorption": 0.3}, "y1": CARPET, "z0": {"admittance": 0.1}}
WAVES = {"cell_size": 0.1}
METHODS = [WAVES, {"method": "geometric", "rays": 60_000}, {"method": "hybrid", "rays": 60_000, "max_frequency": 250}]


def block(low, high, name="block", wall="rigid", **more):
    return {"name": name, "box": [low, high], "wall": wall, **more}


def sheet(x, y=(0, 2.4), z=(0, 2), name="sheet", wall="rigid"):
    return {"name": name, "polygon": [[x, y[0], z[0]], [x, y[1], z[0]], [x, y[1], z[1]], [x, y[0], z[1]]], "wall": wall}


def heard(sim):
    sim.do("set_source", name="click", position=SOURCE, signal={"type": "ricker", "frequency": 150})
    sim.run(600)
    return sim.receivers()


def assert_sound_alike(http, ours, theirs, **shared):
    first, second = (
        heard(Sim(http, **{"size": SIZE, "receivers": EAR, **WAVES} | shared | it)) for it in (ours, theirs)
    )
    np.testing.assert_allclose(first, second, atol=1e-4 * np.abs(second).max())


def estimate(http, objects, **fields):
    room = {} if "mesh" in fields else {"size": SIZE}
    body = room | {"source": SOURCE, "duration": 0.1, "receivers": EAR, "objects": objects} | (fields or WAVES)
    return http.post("/v1/simulations/estimate", json=body)


@pytest.mark.parametrize("size", [SIZE, [3.04, 2.36, 2.05]])
def test_a_transparent_object_leaves_a_box_as_it_was(http, size):
    ghost = block([1, 1, 0], [2, 2, 1], wall="transparent")
    assert_sound_alike(http, {"objects": [ghost]}, {}, size=size, walls=WALLS | {"z1": "pressure_release"})


@pytest.mark.parametrize(
    ("size", "grid"), [(SIZE, "cubic"), ([3.04, 2.36, 2.04], "cubic"), ([2.96, 2.44, 1.96], "fcc")]
)
def test_a_sheet_on_a_wall_is_that_wall(http, size, grid):
    lining = sheet(size[0], (0, size[1]), (0, size[2]), wall=WOOL)
    assert_sound_alike(
        http, {"objects": [lining], "walls": WALLS}, {"walls": WALLS | {"x1": WOOL}}, size=size, grid=grid
    )


@pytest.mark.parametrize(
    "wall_off",
    [
        sheet(2, wall=WOOL),
        block([2, -1, -1], [4, 3, 3], wall=WOOL),
        block([3.7, 0.7, 2], [1.3, 1.7, 0], wall=WOOL, rotation=90),
    ],
)
def test_an_object_across_a_room_makes_a_shorter_one(http, wall_off):
    shorter = {"size": [2, 2.4, 2], "walls": WALLS | {"x1": WOOL}}
    assert_sound_alike(http, {"objects": [wall_off], "walls": WALLS}, shorter)


@pytest.mark.slow
def test_an_object_is_the_same_as_drawing_it_in_the_mesh(http):
    # Turning a quarter anticlockwise takes its x from 0 to 0.8 to a y of that, and its y to an x of −0.4 to 0.
    desk = {"name": "desk", "mesh": upload(http, box((0.8, 0.4, 0.5))), "position": [2.4, 1, 0.3], "rotation": 90}
    drawn = box(SIZE) | {"desk": np.concatenate(list(box((0.4, 0.8, 0.5), (2, 1, 0.3)).values()))}
    assert_sound_alike(
        http,
        {"mesh": upload(http, box(SIZE)), "materials": {"*": CARPET}, "objects": [desk | {"wall": WOOL}]},
        {"mesh": upload(http, drawn), "materials": {"*": CARPET, "desk": WOOL}},
        size=None,
    )


def test_set_wall_changes_opens_and_shuts_an_object(http):
    room = {"size": SIZE, "receivers": EAR, **WAVES}
    shut, changed = (Sim(http, **room, objects=[sheet(2, wall=wall)]) for wall in (WOOL, "transparent"))
    for name, wall in ("sheet", CARPET), ("x0", CARPET), ("sheet", WOOL), ("x0", "rigid"):
        changed.do("set_wall", name=name, wall=wall)
    np.testing.assert_array_equal(heard(changed), heard(shut))
    assert changed.info()["materials"] == shut.info()["materials"] and list(shut.info()["materials"]) == ["sheet"]
    for name in "*", "shet":
        assert_problem(changed.post("set_wall", name=name, wall="rigid"), 404, "'sheet'", "x0")
    assert_problem(changed.post("set_wall", name="sheet", wall="pressure_release"), 422, "boxes only")
    assert "sheet" in [item["surface"] for item in ok(http.get(f"{changed.path}/section"))["items"]]


@pytest.mark.parametrize("how", METHODS)
@pytest.mark.slow
def test_each_object_is_a_surface_with_the_area_that_the_air_meets(http, how):
    rug = {"name": "rug", "polygon": (U_SHAPE * 0.4 + [0.2, 1.5, 0]).tolist(), "wall": CARPET}
    objects = [block([1.8, 0.2, 0], [2.8, 1.2, 1], wall=WOOL), rug, sheet(1, (1.2, 2.2), (1.2, 1.8))]
    grid = {"max_frequency": 1400} if "max_frequency" in how else {}
    body = ok(estimate(http, objects, **how | grid))
    wanted = {"block": (5, 6), "rug": (0.8, 0.8), "sheet": (1.2, 0.6), "z0": (5.4, 7.2), "z1": (7.2, 7.2)}
    for name, (area, drawn_area) in wanted.items():
        assert body["surfaces"][name] == pytest.approx({"area": area, "drawn_area": drawn_area}, rel=0.06), name
    assert list(body["materials"]) == ["block", "rug", "sheet"] and body["walls"]["z0"]["wall"] == "rigid"
    assert not [warning for warning in body["warnings"] if not warning.startswith("rays")]


def test_the_inside_of_a_large_block_is_not_taken_for_a_room(http):
    surfaces = Sim(http, size=SIZE, **WAVES, objects=[block([1, 1, 0], [3, 2, 1])]).created["surfaces"]
    assert surfaces["block"]["area"] == pytest.approx(7) and surfaces["z0"]["area"] == pytest.approx(5.2)


def test_a_sheet_covers_smaller_patches_and_a_block_leaves_the_far_side_of_a_partition_alone(http):
    rooms = box(SIZE) | {"window": panel(0, (1, 2), (1, 1.5)), "partition": panel(2, (0, 1.6), (0, 2))}
    objects = [sheet(0, name="curtain"), block([2, 0.4, 0], [2.4, 1.4, 1])]
    body = ok(estimate(http, objects, mesh=upload(http, rooms), materials={"*": "rigid"}, **WAVES))
    areas = {name: body["surfaces"][name]["area"] for name in ("curtain", "window", "west", "partition", "block")}
    assert areas == pytest.approx({"curtain": 4.8, "window": 0, "west": 0, "partition": 5.4, "block": 2.2})
    assert [warning.partition(" (")[0] for warning in body["warnings"]] == [
        "surfaces: 'west', 'window' are covered by objects"
    ]


def test_rays_are_reflected_and_stopped_by_a_sheet(http):
    seats = [{"name": "before", "position": [1.1, 0.7, 0.8]}, {"name": "behind", "position": [2.5, 0.7, 0.8]}]
    free = {"size": SIZE, "walls": "anechoic", "source": SOURCE, "duration": 0.05, "air": False, "rays": 1000}
    response = finished(http, method="geometric", **free, receivers=seats, objects=[sheet(2, (0.2, 2), (0.2, 1.5))])
    before, behind = samples(response)
    frequencies = np.array([300, 1000, 3000])
    spectrum = np.exp(-2j * np.pi * np.outer(frequencies, np.arange(len(before)) / 48_000)) @ before
    exact = sum(np.exp(-2j * np.pi * frequencies * path / 343) / path for path in (0.5, 2.3))
    np.testing.assert_allclose(spectrum, exact, atol=0.05)
    assert not behind.any()


@pytest.mark.parametrize("how", METHODS[1:])
@pytest.mark.slow
def test_a_porous_lining_shortens_the_decay_as_eyring_says(http, how):
    lining = sheet(3, wall=WOOL | {"scattering": 1})
    room = {"size": SIZE, "walls": {"absorption": 0.05, "scattering": 1}, "source": SOURCE, "receivers": EAR}
    acoustics = read(
        finished(http, **room, **how | {"rays": 5000}, duration=0.5, air=False, objects=[lining]), "acoustics"
    )
    band, mean = acoustics["bands"].index(1000), (4.8 * paris(miki(1000, 0.1, 10_000)) + 31.2 * 0.05) / 36
    eyring = 55.26 / 343 * 14.4 / (-36 * np.log(1 - mean))
    assert acoustics["eyring"][band] == pytest.approx(eyring, rel=0.01)
    assert acoustics["items"][0]["t30"][band] == pytest.approx(eyring, rel=0.1)


@pytest.mark.parametrize("how", METHODS)
def test_an_object_in_the_way_is_named(http, how):
    assert_problem(estimate(http, [block([0.5, 0.5, 0], [1, 1, 1], "bed")], **how), 422, "source", "inside", "'bed'")
    assert_problem(estimate(http, [block([3, 0, 0], [4, 1, 1], "shed")], **how), 422, "objects[0]", "'shed' is outside")
    objects = [block([1.2, 1.2, 0], [2, 2, 1.5], "safe"), block([1.9, 1.9, 0], [3.2, 2.2, 1], "bench")]
    warnings = "\n".join(ok(estimate(http, objects, **how))["warnings"])
    for words in "part of 'bench' is outside", "'safe' covers 'ear'", "overlap", "'safe' and 'bench'":
        assert warnings.count(words) == 1


@pytest.mark.parametrize("how", METHODS[:2])
@pytest.mark.slow
def test_an_object_beyond_the_walls_of_a_mesh_is_named(http, how):
    mesh = upload(http, box(SIZE) | {"ground": box((6, 6, 1), (-1, -1, -0.5))["floor"]})
    body = ok(estimate(http, [block([4, 1, 0], [4.5, 2, 1], "shed")], mesh=mesh, materials={"*": CARPET}, **how))
    assert "'shed'" in " ".join(body["warnings"])


CUBE = block([2, 1, 0], [2.5, 1.5, 0.5], "cube")


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        (CUBE, block([2, 1, 0], [2.5, 1.5, 0.5]), True),
        (CUBE, block([2.4, 1, 0], [2.9, 1.5, 0.5]), True),
        (CUBE, block([2.1, 1.1, 0.1], [2.2, 1.2, 0.2]), True),
        (CUBE, block([2.5, 1, 0], [3, 1.5, 0.5], rotation=20), True),
        (CUBE, sheet(2.2), True),
        (CUBE, sheet(2.2, (1.1, 1.2), (0.1, 0.2)), True),
        (block([2, 0, 0], [2.02, 2.4, 1], "slat"), block([0, 2, 0], [3, 2.02, 1]), True),
        (sheet(3, name="under"), sheet(3, (0, 0.2), (0, 0.2)), True),
        (CUBE, block([2.5, 1, 0], [3, 1.5, 0.5]), False),
        (CUBE, block([1, 1.1, 0.4995], [3, 1.3, 0.6]), False),
        (CUBE, block([2.45, 1.45, 0], [2.95, 1.95, 0.5], rotation=45), False),
        (CUBE, sheet(2), False),
        (sheet(3, (0, 1), name="beside"), sheet(3, (1, 2)), False),
    ],
)
def test_objects_that_overlap_get_a_warning_and_those_that_touch_do_not(http, first, second, overlap):
    assert any("overlap" in warning for warning in ok(estimate(http, [first, second]))["warnings"]) == overlap


def test_a_source_may_stand_on_an_object_but_not_move_into_it(http):
    sim = Sim(http, size=SIZE, **WAVES, objects=[CUBE])
    sim.do("set_source", name="radio", position=[2.2, 1.2, 0.5], signal={"type": "ricker", "frequency": 100})
    for place in {"position": [2.2, 1.2, 0.3]}, {"position": [2.2, 1.2, 0]}, {"cell": [22, 12, 2]}:
        assert_problem(sim.post("move_source", name="radio", **place), 422, "inside the object 'cube'")
    sim.do("set_wall", name="cube", wall="transparent")
    sim.do("move_source", name="radio", position=[2.2, 1.2, 0.3])


def test_an_object_that_appears_around_a_source_or_a_receiver_is_named_until_it_goes(http):
    ears = [*EAR, {"name": "mouse", "cell": [22, 12, 2]}]
    sim = Sim(http, size=SIZE, **WAVES, receivers=ears, objects=[CUBE | {"wall": "transparent"}])
    sim.do("set_source", name="radio", position=[2.2, 1.2, 0.3], signal={"type": "sine", "frequency": 100})
    sim.do("set_wall", name="cube", wall=CARPET)
    radio, mouse = sim.info()["warnings"]
    assert "'cube' covers 'radio'" in radio and "'cube' covers 'mouse'," in mouse
    sim.do("set_wall", name="cube", wall="transparent")
    assert not sim.info()["warnings"]


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([CUBE, CUBE], "'cube' is repeated"),
        ([CUBE | {"name": "z0"}], "objects[0].name"),
        ([{"name": "cube", "wall": "rigid"}], "`polygon`"),
        ([CUBE | {"wall": {"material": "carpets"}}], "objects[0].wall.material"),
        ([block([1, 1, 1], [2, 2, 1])], "along z"),
        ([block([-1, -1, -1], [9, 9, 9])], "covers all of the room"),
        ([sheet(2000)], "outside the room"),
        ([sheet(2) | {"polygon": [[0, 0, 0], [1, 1, 1], [2, 2, 2]]}], "one line"),
        ([sheet(2) | {"polygon": [[0, 0, 0], [2, 0, 0], [2, 2, 1], [0, 2, 0]]}], "out of one plane"),
        ([sheet(2) | {"polygon": [[0, 0, 1], [2, 0, 1], [0, 2, 1], [2, 2, 1]]}], "in order"),
    ],
)
def test_an_object_that_makes_no_sense_is_rejected(http, objects, words):
    assert_problem(estimate(http, objects), 422, "objects", words)


def test_a_pile_of_objects_in_one_place_is_rejected_by_name(http):
    seats = [block([2, 1, 0], [2.5, 1.5, 1], f"seat {number}") for number in range(500)]
    assert_problem(estimate(http, seats), 413, "'seat 0'", "[2, 1, 0] to [2.5, 1.5, 1] m", "move them apart")


def test_an_object_needs_a_mesh_that_exists_and_a_name_that_the_room_lacks(http):
    assert_problem(estimate(http, [{"name": "desk", "mesh": "gone", "wall": "rigid"}]), 404, "'gone'")
    room = {"mesh": upload(http, box(SIZE)), "materials": {"*": "rigid"}, **WAVES}
    assert_problem(estimate(http, [CUBE | {"name": "floor"}], **room), 422, "objects[0].name", "'floor'")


async def test_the_clients_take_objects_as_models_or_with_arrays(daemon, client):
    wool = models.Porous(porous=models.PorousLayer(thickness=0.1, flow_resistivity=10_000))
    objects = [models.Block(name="trap", box=((0, 0, 0), (1, 1, 2)), wall=wool), sheet(2) | {"polygon": U_SHAPE}]
    async with AsyncClient(daemon.url) as other:
        assert await other.estimate(size=SIZE, objects=objects) == client.estimate(size=SIZE, objects=objects)
    assert client.estimate(size=SIZE, objects=objects).materials["trap"].wall == wool.model_dump()


@pytest.mark.slow
def test_objects_and_their_deleted_mesh_outlast_restarts(tmp_path):
    with Lives(tmp_path) as lives:
        http = lives.http
        desk = {"name": "desk", "mesh": upload(http, box((0.8, 0.4, 0.5))), "position": [2, 1, 0], "wall": WOOL}
        room = {"size": SIZE, **WAVES, "walls": WALLS, "receivers": EAR, "objects": [desk, sheet(0)]}
        steady, restarted = Sim(http, **room), Sim(http, **room)
        stool = desk | {"mesh": upload(http, box((0.4, 0.4, 0.4)))}
        response = finished(http, **room | {"objects": [stool]}, source=SOURCE, duration=0.2)
        sabine = read(response, "acoustics")["sabine"]
        for each in desk, stool:
            http.delete(f"/v1/meshes/{each['mesh']}").raise_for_status()
        for sim in steady, restarted:
            heard(sim)
            sim.do("set_wall", name="sheet", wall=porous(0.02, 30_000, 0.8))  # which needs a network
            sim.run(50)
        steady.run(100)
        lives.crash()
        restarted.run(50)
        lives.stop()
        lives.start()
        restarted.run(50)
        np.testing.assert_array_equal(restarted.field(), steady.field())
        assert restarted.info()["materials"] == steady.info()["materials"]
        assert read(response, "acoustics")["sabine"] == sabine and all(sabine)
        for each in steady, restarted, response:
            each.delete()
        assert not list((tmp_path / "meshes").iterdir())
