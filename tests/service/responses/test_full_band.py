"""`geometric` and `hybrid` responses through the API: their calibration, their fields, and their errors."""

import io
import json
import math

import numpy as np
import pytest

from ringd.geometry.importer import read_mesh
from ringd.responses.rays.plan import plan_rays
from ringd_client import AsyncClient
from ringd_client.models import ResponseSpec
from tests.service.geometry.shapes import obj, two_rooms
from tests.service.store.scripts import Response
from tests.wire import assert_problem, ok, wait_for

SIZE, SOURCE = [5, 4, 3], [1.2, 1.3, 1.5]
SEATS = [{"name": "near", "position": [2.4, 2.2, 1.2]}, {"name": "far", "position": [4.1, 3.1, 1.1]}]
ROOM = {
    "size": SIZE,
    "walls": {"absorption": 0.25, "scattering": 1},
    "source": SOURCE,
    "receivers": SEATS,
    "duration": 0.6,
    "rays": 20_000,
}
GEOMETRIC, HYBRID = ROOM | {"method": "geometric"}, ROOM | {"method": "hybrid"}
ENDLESS = {"rays": 10**9}
OCTAVES = [63, 125, 250, 500, 1000, 2000, 4000, 8000]
BOX_OBJ = (
    b"v 0 0 0\nv 5 0 0\nv 5 4 0\nv 0 4 0\nv 0 0 3\nv 5 0 3\nv 5 4 3\nv 0 4 3\n"
    b"usemtl floor\nf 1 4 3 2\nusemtl walls\nf 1 2 6 5\nf 2 3 7 6\nf 3 4 8 7\nf 4 1 5 8\n"
)
ROOF = b"usemtl roof\nf 5 6 7 8\n"


def read(response, name, **params):
    return ok(response.http.get(f"{response.path}/{name}", params={"wait": True, **params}))


def samples(response, **params):
    reply = response.http.get(f"{response.path}/response", params={"wait": True, **params}).raise_for_status()
    return np.load(io.BytesIO(reply.content))


def finished(http, **spec):
    response = Response(http, **spec)
    wait_for(lambda: response.info()["state"] != "running", 120)
    return response


def upload(http, file):
    return ok(http.post("/v1/meshes?format=obj&unit=m", content=file), 201)["id"]


@pytest.fixture(scope="module", params=["geometric", "hybrid"])
def done(wire, request):
    response = finished(wire, **ROOM, method=request.param)
    yield response
    response.delete()


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_the_free_field_is_flat_at_one_over_r(http, rate):
    response = Response(http, **GEOMETRIC | {"walls": "anechoic", "air": False, "duration": 0.25})
    for seat, heard in zip(SEATS, samples(response, sample_rate=rate), strict=True):
        distance, frequencies = math.dist(SOURCE, seat["position"]), np.fft.rfftfreq(len(heard), 1 / rate)
        band = (frequencies >= 20) & (frequencies <= min(20_000, 0.45 * rate))
        assert np.abs(20 * np.log10(np.abs(np.fft.rfft(heard))[band] * distance)).max() < 1
        assert abs(np.abs(heard).argmax() - distance / 343 * rate) <= 1


@pytest.mark.parametrize(("side", "duration", "distances"), [(12, 0.028, [1, 3]), (20, 0.05, [0.5, 2])])
def test_the_default_crossover_keeps_a_short_free_field_flat(http, side, duration, distances):
    middle = side / 2
    receivers = [{"name": str(r), "position": [middle + 0.8 * r, middle + 0.6 * r, middle]} for r in distances]
    room = {"size": [side] * 3, "walls": "anechoic", "source": [middle] * 3, "receivers": receivers}
    response = Response(http, **room, method="hybrid", air=False, duration=duration)
    for distance, heard in zip(distances, samples(response, sample_rate=48_000), strict=True):
        assert np.abs(20 * np.log10(np.abs(np.fft.rfft(heard, 48_000))[20:20_000] * distance)).max() < 1


def test_a_diffuse_room_decays_as_eyring_says(done):
    acoustics = read(done, "acoustics")
    volume, area = math.prod(SIZE), 2 * (20 + 15 + 12)
    eyring = 24 * math.log(10) * volume / (343 * -area * math.log(0.75))
    assert acoustics["bands"] == OCTAVES and acoustics["eyring"][2] == pytest.approx(eyring, rel=0.01)
    for item in acoustics["items"]:
        assert item["t30"][3:6] == pytest.approx([eyring] * 3, rel=0.08)
        assert item["t30"][-1] < 0.9 * eyring, "the air absorbs by default"
        assert 0.6 < item["sti"] < 0.9


def test_it_reads_back_what_was_chosen(done):
    info, method = ok(done.http.get(f"/v1/responses/{done.created['id']}")), done.created["method"]
    assert (info["state"], info["progress"], info["bandwidth"], info["rays"]) == ("completed", 1, 20_000, 20_000)
    assert info["air"]["temperature"] == 20 and "air" not in info["request"]
    assert info["walls"]["x0"]["absorption"]["8000"] == 0.25
    assert info["surfaces"]["z0"]["drawn_area"] == 20
    methods = read(done, "acoustics")["methods"]
    if method == "geometric":
        assert [info[name] for name in ("shape", "grid", "cell_size", "max_frequency", "courant", "dt")] == [None] * 6
        assert set(methods) == {"geometric"}
    else:
        assert methods == ["wave" if band < info["max_frequency"] else "geometric" for band in OCTAVES]
        assert (info["grid"], info["courant"]) == ("fcc", 0.999)
        assert methods[0] == "wave" and methods[-1] == "geometric"
    estimate = ok(done.http.post("/v1/simulations/estimate", json=info["request"]))
    assert all(estimate[name] == info[name] for name in ("method", "bandwidth", "rays", "max_frequency", "shape"))
    assert estimate["seconds"] > 0


def test_the_same_request_gives_the_same_bits_and_another_seed_does_not(done):
    again, other = (Response(done.http, **done.info()["request"], seed=seed) for seed in (0, 1))
    ours = samples(done, sample_rate=16_000)
    assert samples(again, sample_rate=16_000).tobytes() == ours.tobytes()
    assert not np.array_equal(samples(other, sample_rate=16_000), ours)
    assert np.array_equal(samples(done, sample_rate=16_000, receiver="far"), ours[1:])


def test_only_a_wave_band_has_modes_and_neither_keeps_a_field(done):
    is_hybrid = done.created["method"] == "hybrid"
    for name in ("field", "slice"):
        assert_problem(done.http.get(f"{done.path}/{name}"), 409, done.created["method"])
    for name in ("modes", "receivers", "section"):
        assert done.http.get(f"{done.path}/{name}").status_code == (200 if is_hybrid else 409)
    assert read(done, "spectrum")["frequencies"][-2:] == [19_999, 20_000]
    assert [place["name"] for place in ok(done.http.get(f"{done.path}/places"))["receivers"]] == ["near", "far"]


def test_a_hybrid_response_has_the_maps_and_the_low_end_of_its_wave_band(http):
    maps = [{"axis": "z", "position": 1.2, "frequencies": [60]}]
    common = ROOM | {"max_frequency": 180, "fit_grid": True, "maps": maps, "air": False, "rays": None}
    hybrid, wave = Response(http, **common, method="hybrid"), Response(http, **common, grid="fcc")
    assert hybrid.results()[1].tobytes() == wave.results()[1].tobytes()
    assert read(hybrid, "acoustics")["items"][0]["level"][:2] == pytest.approx(
        read(wave, "acoustics")["items"][0]["level"], abs=0.1
    )
    geometric = Response(http, **GEOMETRIC, maps=maps)
    assert_problem(http.get(f"{geometric.path}/maps/0?wait=true"), 409, "geometric")


async def test_lists_leave_geometric_responses_out_unless_asked(daemon):
    async with AsyncClient(daemon.url) as client:
        bodies = GEOMETRIC, HYBRID, ROOM | {"max_frequency": 100, "rays": None}
        geometric, hybrid, wave = [await client.create_response(**body) for body in bodies]
        assert geometric.dt is None and (await geometric.acoustics()).bands == OCTAVES
        for listed in (await client.simulations(), await client.responses()):
            assert [info.id for info in listed] == [hybrid.id, wave.id]
        assert [info.id for info in await client.responses(methods=["wave", "geometric"])] == [geometric.id, wave.id]
        info = await wave.info()
        assert (info.method, info.bandwidth, info.rays) == ("wave", 100, None)


@pytest.mark.parametrize("method", ["geometric", "hybrid"])
def test_its_events_tell_its_progress_and_its_end(http, method):
    response = Response(http, **ROOM | {"method": method, "rays": 100_000})
    with http.stream("GET", f"{response.path}/events") as stream:
        events = []
        for event in (json.loads(line.removeprefix("data:")) for line in stream.iter_lines() if line[:5] == "data:"):
            events.append(event)
            if event.get("state") == "completed":
                break
    progress = [event["progress"] for event in events if "progress" in event]
    assert progress == sorted(progress) and progress[-1] == 1 and all(value < 1 for value in progress[:-1])
    assert len(events) == 1 or events[-2]["type"] == "completed"


@pytest.mark.parametrize("method", ["geometric", "hybrid"])
@pytest.mark.parametrize("ending", ["cancel", "terminate", "delete"])
def test_it_can_be_paused_and_ended_while_it_traces(http, method, ending):
    def memory_used():
        return float(http.get("/metrics").text.split('ringd_device_memory_used_bytes{device="0"}')[1].split()[0])

    before, response = memory_used(), Response(http, **ROOM | ENDLESS | {"method": method})
    assert_problem(http.get(f"{response.path}/acoustics"), 409, "wait=true")
    response.do("pause")
    assert response.info()["state"] == "paused"
    response.do("resume")
    assert 0 <= response.do("get_progress")["progress"] < 1
    with response.socket() as socket:
        response.delete() if ending == "delete" else response.do(ending)
        reason = socket.until("cancelled")[-1]["reason"]
    assert reason == {"cancel": "cancelled", "terminate": "terminated", "delete": "deleted"}[ending]
    assert_problem(http.get(f"{response.path}/acoustics?wait=true"), 404 if ending == "delete" else 409)
    http.delete(response.path)
    assert memory_used() <= before


def test_a_box_as_a_mesh_gives_the_boxs_figures(http):
    box = read(Response(http, **GEOMETRIC), "acoustics")
    meshed = Response(
        http,
        **GEOMETRIC | {"size": None, "walls": "anechoic"},
        mesh=upload(http, BOX_OBJ + ROOF),
        materials={"*": ROOM["walls"]},
    )
    acoustics = read(meshed, "acoustics")
    assert acoustics["sabine"] == pytest.approx(box["sabine"], rel=0.02) and not meshed.info()["warnings"]
    assert acoustics["items"][0]["t30"] == pytest.approx(box["items"][0]["t30"], rel=0.04)
    assert meshed.info()["surfaces"]["floor"]["area"] == pytest.approx(20, rel=0.02)


def test_walls_around_an_open_mesh_close_it_and_lost_rays_are_reported(http):
    body = GEOMETRIC | {"size": None, "mesh": upload(http, BOX_OBJ), "materials": {"*": ROOM["walls"]}}
    closed, roofless = finished(http, **body), finished(http, **body | {"walls": "anechoic"})
    assert not closed.info()["warnings"]
    assert "lost" in " ".join(roofless.info()["warnings"])
    t30 = [read(each, "acoustics")["items"][0]["t30"][3] for each in (closed, roofless)]
    assert t30[0] == pytest.approx(read(closed, "acoustics")["eyring"][3], rel=0.1) and t30[1] < 0.7 * t30[0]


@pytest.mark.slow
def test_a_geometric_estimate_and_response_locate_a_missing_roof(http):
    body = GEOMETRIC | {"size": None, "walls": "anechoic", "materials": {"*": "rigid"}, "rays": 100, "duration": 0.05}
    roofless = body | {"mesh": upload(http, BOX_OBJ)}
    (leak,) = ok(http.post("/v1/simulations/estimate", json=roofless))["leaks"]
    assert leak["position"] == pytest.approx([2.5, 2, 3], abs=0.1) and leak["area"] == pytest.approx(20, rel=0.02)
    assert finished(http, **roofless).info()["leaks"] == [leak]
    assert ok(http.post("/v1/simulations/estimate", json=body | {"mesh": upload(http, BOX_OBJ + ROOF)}))["leaks"] == []


def test_a_receiver_behind_a_shut_door_is_named(http):
    mesh = upload(http, obj(two_rooms()))
    far_corner = np.subtract(ok(http.get(f"/v1/meshes/{mesh}"))["bounds"][1], 0.2).tolist()
    body = {"method": "geometric", "mesh": mesh, "materials": {"*": {"absorption": 0.3}}, "duration": 0.1}
    response = finished(http, **body, source=[0.2, 0.2, 0.2], receivers=[{"name": "shut in", "position": far_corner}])
    assert "no sound reaches 'shut in'" in response.info()["warnings"][-1]
    assert not samples(response).any()


def test_too_few_rays_and_unused_fields_get_warnings(http):
    assert "too few" in Response(http, **GEOMETRIC | {"rays": 50}).created["warnings"][0]
    assert "has no rays" in Response(http, **ROOM, max_frequency=100).created["warnings"][-1]


@pytest.mark.parametrize(
    ("fields", "cause"), [({"walls": "anechoic"}, "reflect slanting waves"), ({"damping": 0.99}, "only the waves")]
)
def test_a_wave_band_that_cannot_match_the_rays_gets_a_warning(http, fields, cause):
    assert cause in " ".join(ok(http.post("/v1/simulations/estimate", json=HYBRID | fields))["warnings"])


@pytest.mark.parametrize("path", ["/v1/responses", "/v1/simulations/estimate"])
def test_a_receiver_that_is_given_by_its_cell_is_checked_at_once(http, path):
    body = HYBRID | {"cell_size": 0.25, "source": [0.875] * 3, "receivers": [{"name": "a", "cell": [3, 3, 3]}]}
    assert_problem(http.post(path, json=body), 422, "receivers[0].cell", '"grid": "cubic"')
    body["grid"] = "cubic"
    assert_problem(http.post(path, json=body), 422, "receivers[0].cell: [3, 3, 3] is at the source")
    assert_problem(http.post(path, json=body | {"source": SOURCE, "image_order": 200, "duration": 5}), 422, "images")


@pytest.mark.parametrize("mesh", [None, read_mesh(BOX_OBJ + ROOF, "obj", "m", None, 100)], ids=["box", "mesh"])
def test_points_on_a_surface_get_a_warning_about_their_level(mesh):
    def warnings(**change):
        room = {"size": None, "mesh": "box", "materials": {"*": ROOM["walls"]}, "walls": "anechoic"} if mesh else {}
        return " ".join(plan_rays(ResponseSpec(**GEOMETRIC | room | change), mesh, "cpu", {}).warnings)

    corner = {"name": "corner", "position": SIZE}
    assert "source: it is within 5 cm of a surface" in warnings(source=[1, 1, 0])
    assert "within 5 cm of a surface: 'corner';" in warnings(receivers=[*SEATS, corner])
    assert "surface" not in warnings(source=[1, 1, 0.06])


def test_only_the_cpu_cuts_the_default_rays_short_and_it_says_so():
    materials = {"roof": {"absorption": 0.95}, "*": {"absorption": 0.02, "scattering": {"125": 0.1, "4000": 0.2}}}
    spec = ResponseSpec(method="geometric", mesh="box", materials=materials, source=SOURCE, duration=3)
    mesh = read_mesh(BOX_OBJ + ROOF, "obj", "m", None, 100)
    cpu, cuda = (plan_rays(spec, mesh, backend, {}) for backend in ("cpu", "cuda"))
    assert "stops short" in cpu.warnings[0]
    assert cpu.spec.rays < cuda.spec.rays and not cuda.warnings


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        *(
            ({field: value}, 422, f"{field}: a `geometric` response has no grid")
            for field, value in {
                "shape": [9, 9, 9],
                "cell_size": 0.1,
                "max_frequency": 100,
                "points_per_wavelength": 10.5,
                "courant": 0.5,
                "grid": "fcc",
                "fit_grid": False,
                "damping": 1,
                "options": {},
            }.items()
        ),
        ({"receivers": [{"name": "a", "cell": [1, 1, 1]}]}, 422, "receivers[0].cell"),
        ({"receivers": [{"name": "a", "position": SOURCE}]}, 422, "receivers[0].position"),
        ({"receivers": [{"name": "a", "position": [1, 1, 3.1]}]}, 422, "outside the room"),
        ({"source": [-1, 1, 1]}, 422, "source"),
        ({"rays": 0}, 422, "rays"),
        ({"rays": 10**12}, 422, "rays"),
        ({"image_order": 10**6}, 422, "image_order"),
        ({"duration": 1e9}, 413, "duration"),
        ({"history": 1}, 422, "history"),
        ({"air": True}, 422, "air: should be"),
        ({"air": {"humidity": 101}}, 422, "air.humidity"),
        ({"walls": {"absorption": 0.1, "scattering": 1.5}}, 422, "scattering"),
        ({"method": "wave", "max_frequency": 100, "bandwidth": 8000}, 422, "bandwidth"),
        ({"method": "hybrid", "max_frequency": 500, "bandwidth": 400}, 422, "max_frequency"),
        ({"method": "rays"}, 422, "hybrid"),
    ],
)
def test_a_bad_body_names_its_cause(http, change, status, words):
    assert_problem(http.post("/v1/responses", json=GEOMETRIC | change), status, words)
