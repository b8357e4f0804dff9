"""Meshes through the API: uploading them, and simulating in them."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from ringd_client import InvalidRequest, NotFound
from tests.service.geometry.shapes import SIDES, box, obj, panel, turned, two_rooms, upload
from tests.wire import Sim, assert_problem, ok

RIGID = {"*": "rigid"}
LEFT, RIGHT = [0.5, 0.5, 0.5], [1.5, 0.5, 0.5]


def ears(**positions):
    return [{"name": name, "position": position} for name, position in positions.items()]


def estimate(http, mesh, **spec):
    return http.post("/v1/simulations/estimate", json={"mesh": mesh, "cell_size": 0.1, "materials": RIGID, **spec})


def warnings(http, mesh, **spec):
    return " ".join(ok(estimate(http, mesh, **spec))["warnings"])


@pytest.fixture(scope="module")
def rooms(http):
    return upload(http, two_rooms())


def test_a_mesh_is_uploaded_listed_and_deleted(client, tmp_path):
    (tmp_path / "Room.OBJ").write_bytes(obj(box((10, 20, 30), (-10, 0, 0))))
    mesh = client.upload_mesh(tmp_path / "Room.OBJ", unit="ft")
    np.testing.assert_allclose(mesh.bounds, [[-3.048, 0, 0], [0, 6.096, 9.144]])
    assert mesh.triangles == 12 and tuple(surface.name for surface in mesh.surfaces) == SIDES
    assert mesh.surfaces[0].area == pytest.approx(6.096 * 9.144)
    assert client.mesh(mesh.id) == mesh and mesh in client.meshes()
    client.delete_mesh(mesh.id)
    assert mesh not in client.meshes()
    with pytest.raises(NotFound):
        client.mesh(mesh.id)
    with pytest.raises(InvalidRequest, match="format"):
        client.upload_mesh(b"v 0 0 0", unit="m")


@pytest.mark.parametrize(
    ("query", "file", "words"),
    [
        ("format=obj", b"v 0 0 0", "unit is required"),
        ("format=obj&unit=yd", b"v 0 0 0", "unit"),
        ("format=skp&unit=m", b"v 0 0 0", "format"),
        ("format=skp&unit=m", b"v 0 0 0", "in SketchUp, choose"),
        ("format=obj&unit=m&encoding=zlib", b"v 0 0 0", "not the name of a text codec"),
        ("format=obj&unit=m&encoding=gbk", b"g \xff\xff", "position 2"),
        ("format=obj&unit=m", b"", "no triangles"),
        ("format=stl&unit=m", bytes(84), "no triangles"),
        ("format=glb", b"v 0 0 0", "GLB"),
    ],
)
def test_a_bad_upload_is_rejected(http, query, file, words):
    assert_problem(http.post(f"/v1/meshes?{query}", content=file), 422, words)


@pytest.mark.slow
def test_other_requests_are_served_while_a_file_is_read(http):
    file = b"v 0 0 0\nv 1 0 0\nv 0 1 0\n" + b"f 1 2 3\n" * 200_000
    with ThreadPoolExecutor() as pool:
        reading, served = pool.submit(http.post, "/v1/meshes?format=obj&unit=m", content=file), 0
        while not reading.done():
            served += http.get("/health/live").is_success
    mesh = ok(reading.result(), 201)
    http.delete(f"/v1/meshes/{mesh['id']}")
    assert mesh["triangles"] == 200_000 and served > 20


def test_a_shoebox_sounds_like_the_box_of_its_size(http):
    wall, corner = {"material": "carpet"}, np.array([-3, 5, 1])
    mesh = upload(http, box((1.2, 0.9, 0.7), corner))
    fields = []
    for room, origin in (
        ({"size": [1.2, 0.9, 0.7], "walls": wall}, 0),
        ({"mesh": mesh, "materials": {"*": wall}}, corner),
    ):
        sim = Sim(http, **room, cell_size=0.1)
        sim.do("inject", position=np.add(origin, [0.02, 0.33, 0.41]).tolist(), amplitude=1)
        sim.run(200)
        fields.append(sim.field())
    np.testing.assert_allclose(*fields, atol=1e-6)
    assert sim.created["origin"] == corner.tolist() and sim.created["mesh"] == mesh
    assert sim.created["materials"]["*"]["wall"] == wall and sim.created["walls"]["x0"]["wall"] == "anechoic"


def test_a_floor_that_the_file_has_rounded_takes_a_position_and_a_map(http):
    floor = 100.3
    mesh = upload(http, box((1, 1, 1), (0, 0, float(np.float32(floor)))))
    maps = [{"axis": "z", "position": floor, "frequencies": [100]}]
    spec = {"source": [0.5, 0.5, floor + 0.5], "duration": 0.1, "maps": maps}
    assert not warnings(http, mesh, receivers=ears(low=[0.5, 0.5, floor]), **spec)
    assert_problem(estimate(http, mesh, receivers=ears(low=[0.5, 0.5, floor - 0.001]), **spec), 422, "outside the grid")


def test_a_position_outside_a_mesh_that_is_too_small_hints_at_its_unit(http):
    mesh = upload(http, box((4, 3, 2)), unit="mm")
    assert_problem(estimate(http, mesh, source=[1, 1, 1]), 422, "0.004 × 0.003 × 0.002 m", "unit")


def test_a_tilted_room_keeps_its_energy_in(http):
    surfaces = turned(box((1, 1, 1)), (10, 35, 45))
    sim = Sim(http, mesh=upload(http, surfaces), materials=RIGID, cell_size=0.08)
    sim.do("inject", position=np.mean(list(surfaces.values()), axis=(0, 1, 2)).tolist(), amplitude=1)
    assert sim.run(1)["energy"] == pytest.approx(sim.run(500)["energy"], rel=1e-3)
    assert not sim.field()[0, 0].any()


def test_a_door_opens_and_shuts_after_its_mesh_is_deleted(http):
    mesh = upload(http, two_rooms())
    sim = Sim(http, mesh=mesh, materials=RIGID, cell_size=0.1, receivers=ears(beyond=[1.001, 0.8, 0.5]))
    assert http.delete(f"/v1/meshes/{mesh}").status_code == 204
    sim.do("inject", position=[0.999, 0.8, 0.5], amplitude=1)
    sim.run(100)
    assert not sim.receivers().any() and not sim.field()[10:].any()
    sim.do("set_wall", name="door", wall="transparent")
    sim.run(100)
    assert sim.field()[10:].all() and sim.info()["materials"]["door"]["wall"] == "transparent"
    sim.do("set_wall", name="door", wall={"material": "wood_door"})
    sim.set_field(np.zeros((20, 10, 10)))
    sim.do("inject", position=RIGHT, amplitude=1)
    sim.run(100)
    assert np.abs(sim.field()[:10]).max() < 0.1 * np.abs(sim.field()[10:]).max()
    assert_problem(sim.post("set_wall", name="window", wall="rigid"), 404, "'door'")


def test_a_closed_room_gets_no_warning(http, rooms):
    assert not warnings(http, rooms)
    assert not warnings(http, rooms, source=LEFT, duration=0.1, receivers=ears(near=[0.2, 0.2, 0]))


def test_a_receiver_behind_a_shut_door_gets_a_warning(http, rooms):
    spec = {"source": LEFT, "duration": 0.1, "receivers": ears(near=[0.2, 0.2, 0.2], far=RIGHT)}
    assert "the source cannot reach 'far'," in warnings(http, rooms, **spec)
    assert not warnings(http, rooms, **spec, materials=RIGID | {"door": "transparent"})


def test_a_gap_gets_a_warning_with_or_without_a_source(http):
    cupboard = np.concatenate(list(box((0.6, 0.6, 0.6), (1.2, 0.2, 0.2)).values()))
    mesh = upload(http, box((2, 1, 1)) | {"west": panel(0, y=(0, 0.8)), "cupboard": cupboard})
    for spec in {}, {"source": LEFT}, {"receivers": ears(ear=LEFT)}:
        assert "leaks" in warnings(http, mesh, **spec)


def test_a_mesh_in_the_wrong_unit_is_rejected_with_its_size(http):
    mesh = upload(http, box((6000, 4000, 3000)))
    for cell_size in 0.01, 0.2:
        response = http.post("/v1/simulations", json={"mesh": mesh, "materials": RIGID, "cell_size": cell_size})
        assert_problem(response, 413, "6000 × 4000 × 3000 m", "unit")
    assert "6000 × 4000 × 3000 m" in warnings(http, mesh, cell_size=0.2)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"materials": {"walls": "rigid"}}, "no wall is given for 'partition', 'door'"),
        ({"materials": RIGID | {"Door": "rigid"}}, "no surface 'Door'"),
        ({"materials": {"*": "pressure_release"}}, "boxes only"),
        ({"source": [3, 0.5, 0.5]}, "outside the grid"),
        ({"size": [1, 1, 1]}, "exactly one"),
    ],
)
def test_a_room_that_makes_no_sense_is_rejected(http, rooms, spec, words):
    assert_problem(estimate(http, rooms, **spec), 422, words)


def test_an_accent_matches_however_it_is_composed(http):
    mesh = upload(http, {"be\u0301ton": panel(0)})
    assert ok(estimate(http, mesh, materials={"b\u00e9ton": "rigid"}))["shape"] == [1, 10, 10]


def lengths(section):
    ends = {item["surface"]: np.reshape(item["segments"], (-1, 2, 2)) for item in section["items"]}
    return {name: np.linalg.norm(pairs[:, 1] - pairs[:, 0], axis=1).sum() for name, pairs in ends.items()}


def test_a_section_outlines_the_walls_on_a_plane(http, rooms):
    plan = {"walls": 6, "partition": 0.6, "door": 0.4}
    for position in 0, 0.3, 1:
        assert lengths(ok(http.get(f"/v1/meshes/{rooms}/section?axis=z&position={position}"))) == pytest.approx(plan)
    sim = Sim(http, mesh=rooms, materials=RIGID, cell_size=0.1)
    assert lengths(ok(http.get(f"{sim.path}/section?axis=y&index=8"))) == pytest.approx({"walls": 6, "door": 1})
    assert_problem(http.get(f"{sim.path}/section?index=10"), 422, "outside the grid")
    section = ok(http.get(f"{Sim(http, size=[1, 0.5, 0.2]).path}/section"))
    assert section["axes"] == ["x", "y"] and lengths(section) == pytest.approx({"x0": 0.5, "x1": 0.5, "y0": 1, "y1": 1})


def test_a_mesh_that_is_all_transparent_is_open_air(http, rooms):
    meshed = Sim(http, mesh=rooms, materials={"*": "transparent"}, cell_size=0.1)
    bare = Sim(http, size=[2, 1, 1], walls="anechoic", cell_size=0.1)
    for sim in meshed, bare:
        sim.do("inject", position=[1, 0.5, 0.5], amplitude=1)
        sim.run(40)
    np.testing.assert_array_equal(meshed.field(), bare.field())


def test_a_response_fills_the_room_of_its_source_and_no_other(http, rooms):
    spec = {"mesh": rooms, "materials": RIGID, "cell_size": 0.1, "receivers": ears(near=[0.2, 0.2, 0.2], far=RIGHT)}
    path = f"/v1/simulations/{ok(http.post('/v1/responses', json=spec | {'source': LEFT, 'duration': 0.1}), 201)['id']}"
    near, far = np.load(io.BytesIO(http.get(f"{path}/response?wait=true").content))
    assert near.any() and not far.any()


def test_names_are_read_in_the_given_encoding(client):
    mesh = client.upload_mesh(Path(__file__).with_name("samples") / "gbk.obj", unit="m", encoding="gbk")
    assert {surface.name for surface in mesh.surfaces} == {"墙壁", "天花板"}
