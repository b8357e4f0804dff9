"""Creating, estimating and deleting simulations, and refusing bad ones."""

import json

import pytest

from tests.wire import assert_problem, ok

JSON = {"Content-Type": "application/json"}
BOX = {"shape": [4, 4, 4]}


def test_a_new_simulation_reads_its_defaults(create, http):
    info = create(shape=[10, 20, 30]).created
    assert (info["state"], info["step"], info["steps_remaining"], info["warnings"]) == ("idle", 0, 0, [])
    assert (info["shape"], info["size"], info["origin"]) == ([10, 20, 30], [0.5, 1, 1.5], [0, 0, 0])
    assert 0.57 < info["courant"] < 3**-0.5 and info["dt"] == pytest.approx(info["courant"] * 0.05 / 343)
    assert info["max_frequency"] == pytest.approx(343 / 0.05 / 10.5)
    device = next(device for device in ok(http.get("/v1/devices"))["items"] if device["id"] == info["device"])
    assert info["kernel"] in device["kernels"] and info["resident"]


def test_a_size_is_rounded_to_cells_with_a_warning_past_one_percent(create):
    info = create(size=[1.004, 0.33, 2], max_frequency=686, points_per_wavelength=10).created
    assert (info["shape"], info["cell_size"]) == ([20, 7, 40], 0.05)
    assert len(info["warnings"]) == 1 and "along y" in info["warnings"][0]


def test_an_absorption_that_no_wall_has_is_clamped_with_a_warning(create):
    assert "walls.z1" in create(**BOX, walls={"z1": {"absorption": 1.0}}).created["warnings"][0]


def test_a_kernel_name_is_only_a_hint(create):
    sim = create(**BOX, options={"kernel": "warp_drive"})
    assert sim.created["kernel"] != "warp_drive" and sim.run(3)["step"] == 3


@pytest.mark.alone
def test_simulations_are_listed_until_deleted_and_give_their_memory_back(create, http):
    def free():
        return ok(http.get("/v1/devices"))["items"][0]["memory_free"]

    first, second = create(**BOX), create(shape=[300, 300, 300])
    assert ok(http.get("/v1/simulations"))["items"][1]["id"] == second.created["id"]
    second.run(2)  # on a busy host, the CPU backend's pages count only once they are written
    create(**BOX).delete()  # which has the daemon look at its memory
    held = free()
    second.delete()
    assert free() > held + 200e6
    assert [item["id"] for item in ok(http.get("/v1/simulations"))["items"]] == [first.created["id"]]
    for response in (http.get(second.path), http.delete(second.path), second.post("ping")):
        assert_problem(response, 404, second.created["id"])


def test_an_estimate_creates_nothing(http):
    estimate = ok(http.post("/v1/simulations/estimate", json={"size": [25.6] * 3, "duration": 1}))
    assert estimate["shape"] == [512] * 3 and estimate["seconds"] > 0
    assert 8 <= estimate["memory_bytes"] / 512**3 <= 18
    assert ok(http.get("/v1/simulations"))["items"] == []


def test_an_estimate_warns_of_a_grid_that_cannot_fit(http):
    spec = {"shape": [9000] * 3, "receivers": [{"name": "a", "cell": [8999] * 3}]}
    assert "can hold" in ok(http.post("/v1/simulations/estimate", json=spec))["warnings"][-1]


@pytest.mark.parametrize(
    "spec",
    [
        {"shape": [9000] * 3},
        {"shape": [1, 1, 2**40]},
        {"shape": [2**53 - 1] * 3},
        {"size": [1e38] * 3, "max_frequency": 1e38, "sound_speed": 1e-37},
    ],
)
def test_a_grid_that_cannot_fit_is_refused_without_disturbing_anyone(sim, http, spec):
    assert_problem(http.post("/v1/simulations", json=spec), 413)
    assert sim.info()["resident"] and sim.info()["stats"]["launches"] == 1


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({}, ["shape", "size"]),
        ({**BOX, "size": [1, 1, 1]}, ["exactly one"]),
        ({**BOX, "cell_size": 0.1, "max_frequency": 100}, ["cell_size", "max_frequency"]),
        ({"shape": [4, 4]}, ["shape"]),
        ({"shape": [4, 0, 4]}, ["shape[1]", "got 0", "1"]),
        ({"shape": [4, 4, True]}, ["shape[2]", "integer"]),
        ({"shape": [4, 4, "4"]}, ["shape[2]", '"4"']),
        ({"size": [1, 1, 0.001]}, ["along z", "half a cell"]),
        ({**BOX, "colour": 1}, ["colour is not a known field"]),
        ({**BOX, "courant": 0.58}, ["courant", "0.58", "0.577"]),
        ({**BOX, "damping": 0}, ["damping"]),
        ({**BOX, "cell_size": float("nan")}, ["cell_size", "NaN", "finite"]),
        ({**BOX, "cell_size": 5e-324}, ["cell_size"]),
        ({**BOX, "sound_speed": 1e39}, ["sound_speed", "3.4e+38, the range of float32", "1e+39"]),
        ({**BOX, "sound_speed": 10**400}, ["sound_speed"]),
        ({**BOX, "walls": "brick"}, ["walls:", "brick", "rigid"]),
        ({**BOX, "walls": 3}, ["walls:", "admittance"]),
        ({**BOX, "walls": {"x0": {"admittance": -1}}}, ["walls.x0.admittance:", "-1"]),
        ({**BOX, "walls": {"absorption": 2}}, ["walls.absorption:"]),
        ({**BOX, "walls": {"absorption": 0.1, "admittance": 1}}, ["walls.absorption is not"]),
        ({**BOX, "walls": {"x0": "rigid", "w1": "rigid"}}, ["walls.w1"]),
        ({**BOX, "receivers": [{"name": "a"}]}, ["receivers[0]", "cell", "position"]),
        ({**BOX, "receivers": [{"cell": [0, 0, 0]}]}, ["receivers[0].name is required"]),
        ({**BOX, "receivers": [{"name": "a", "cell": [0, 0, 4]}]}, ["receivers[0].cell", "[3, 3, 3]"]),
        (
            {**BOX, "receivers": [{"name": "a", "position": [0, -0.01, 0]}]},
            ["receivers[0].position", "-0.01"],
        ),
        ({**BOX, "receivers": [{"name": "é", "cell": [0, 0, 0]}] * 2}, ["'é'", "repeated"]),
        ({**BOX, "options": {"barrier": "none"}}, ["options.barrier", "cooperative"]),
        ({**BOX, **dict.fromkeys(map(str, range(200_000)))}, ["0 is not a known field", "cell_size"]),
        ([], ["body"]),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_bad_spec_is_refused_by_name(http, spec, words):
    assert_problem(http.post("/v1/simulations", content=json.dumps(spec), headers=JSON), 422, *words)
    assert ok(http.get("/v1/simulations"))["items"] == []


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ({}, ["type is required"]),
        ({"type": "jump"}, ["jump", "'run'"]),
        ({"type": "run"}, ["steps is required"]),
        ({"type": "run", "steps": 1.5}, ["steps", "1.5"]),
        ({"type": "run", "steps": 2**53}, ["steps"]),
        ({"type": "ping", "steps": 1}, ["steps is not"]),
        ({"type": "inject", "cell": [8, 0, 0], "amplitude": 1}, ["cell", "[7, 8, 9]"]),
        ({"type": "inject", "position": [0.41, 0, 0], "amplitude": 1}, ["position", "0.4"]),
        ({"type": "inject", "cell": [0, 0, 0], "amplitude": float("inf")}, ["amplitude"]),
        ({"type": "set_source", "name": "s", "cell": [0, 0, 0]}, ["signal is required"]),
        ({"type": "set_source", "name": "s", "signal": {"type": "sine", "frequency": 1}}, ["cell"]),
        (
            {
                "type": "set_source",
                "name": "s",
                "cell": [0, 0, 0],
                "signal": {"type": "sine", "frequency": 7e3},
            },
            ["7000"],
        ),
        (
            {
                "type": "set_source",
                "name": "s",
                "cell": [9, 0, 0],
                "signal": {"type": "samples", "values": [1]},
            },
            ["cell"],
        ),
        (
            {
                "type": "set_source",
                "name": "s",
                "cell": [0, 0, 0],
                "signal": {"type": "samples", "values": [0, None]},
            },
            ["signal.values[1]"],
        ),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_bad_command_is_refused_by_name_and_never_reaches_the_kernel(sim, command, words):
    assert_problem(sim.http.post(f"{sim.path}/commands", content=json.dumps(command), headers=JSON), 422, *words)
    assert sim.info()["stats"]["commands"] == 0


@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe", b"[" * 100_000, b'{"a": "\\ud800"}'], ids=len)
def test_what_is_not_json_is_refused(http, body):
    assert_problem(http.post("/v1/simulations", content=body, headers=JSON), 400, "JSON")


def test_json_with_a_byte_order_mark_or_no_content_type_is_read(http):
    assert http.post("/v1/simulations", content=json.dumps(BOX).encode("utf-8-sig")).status_code == 201


def test_a_form_is_told_which_content_type_to_use(http):
    assert_problem(http.post("/v1/simulations", data={"shape": 4}), 415, "application/json")


@pytest.mark.parametrize("chunked", [False, True])
def test_json_past_16_mib_is_refused(http, chunked):
    body = b" " * (16 << 20) + b"{}"
    assert_problem(http.post("/v1/simulations", content=iter([body]) if chunked else body, headers=JSON), 413, "16 MiB")


def test_unknown_devices_routes_and_methods_are_problems_too(http):
    assert_problem(http.post("/v1/simulations", json={**BOX, "device": "99"}), 404, "'99'")
    assert_problem(http.get("/v1/nothing"), 404, "/v1/nothing")
    assert_problem(http.put("/v1/simulations"), 405, "PUT")
