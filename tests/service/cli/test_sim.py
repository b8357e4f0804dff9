import io
import json
import signal
import subprocess
import sys

import pytest


@pytest.fixture(autouse=True)
def daemon_in_the_environment(daemon, monkeypatch):
    monkeypatch.setenv("RINGD_URL", daemon.url)


@pytest.fixture
def sim(ringd):
    """Runs a subcommand of `ringd sim` that must succeed, and gives its JSON."""

    def run(*arguments):
        result = ringd("sim", *arguments, "--json")
        assert result.status == 0, result.err
        return json.loads(result.out)

    return run


@pytest.fixture
def id(sim):
    return sim("create", "--shape", "8,6,4")["id"]


@pytest.fixture
def watcher(python, id):
    command = [python, "-m", "ringd", "sim", "watch", id, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert json.loads(process.stdout.readline())["type"] == "state"
            yield process
        finally:
            process.kill()


def test_devices_are_listed_as_a_table_or_as_json(ringd, http):
    name = http.get("/v1/devices").json()["items"][0]["name"]
    assert name in ringd("devices").out
    assert json.loads(ringd("devices", "--json").out)["items"][0]["name"] == name


def test_create_prints_only_the_id_and_warns_on_the_side(ringd, http):
    result = ringd("sim", "create", "--size", "1,1,1.04", "--cell-size", 0.1, "--receiver", "a=b=0.5,0.5,0.5")
    info = http.get(f"/v1/simulations/{result.out.strip()}").json()
    assert (info["shape"], info["receivers"]) == ([10, 10, 10], ["a=b"])
    assert result.err == f"warning: {info['warnings'][0]}\n"


@pytest.mark.parametrize(("walls", "lossy"), [("rigid", False), ("0.5", True), ('{"x0": "anechoic"}', True)])
def test_walls_are_a_name_a_coefficient_or_json(sim, walls, lossy):
    id = sim("create", "--shape", "6,6,6", "--walls", walls)["id"]
    sim("inject", id, "--cell", "1,2,3")
    before = sim("progress", id)["energy"]
    assert (sim("run", id, 200, "--wait")["energy"] < 0.9 * before) == lossy


def test_flags_win_over_a_spec_file(sim, tmp_path):
    (tmp_path / "room.json").write_text('{"shape": [2, 2, 2], "sound_speed": 1500}')
    info = sim("create", "--spec", f"@{tmp_path}/room.json", "--shape", "3,3,3")
    assert (info["shape"], info["sound_speed"]) == ([3, 3, 3], 1500)


def test_list_shows_whole_ids(ringd, sim, id):
    assert ringd("sim", "list").out.splitlines()[1].split()[:3] == [id, "idle", "8x6x4"]
    assert [info["id"] for info in sim("list")["items"]] == [id]


def test_a_name_is_shown_as_text(ringd, sim):
    id = sim("create", "--shape", "4,4,4", "--receiver", "[/red]:smile:\x1b[2J=0.1,0.1,0.1")["id"]
    assert r"[/red]:smile:\x1b[2J" in ringd("sim", "show", id).out


def test_delete_takes_several_ids(ringd, sim, id):
    assert ringd("sim", "delete", id, sim("create", "--shape", "2,2,2")["id"]).status == 0
    assert sim("list")["items"] == []


def test_a_wrong_id_deletes_nothing_and_is_one_line(ringd, sim, id):
    result = ringd("sim", "delete", id, "[bold]missing")
    [line] = result.err.splitlines()
    assert (result.status, "[bold]missing" in line) == (1, True)
    assert sim("show", id)["state"] == "idle"


def test_a_reply_is_one_line(ringd, id):
    [line] = ringd("sim", "run", id, 5, "--wait").out.splitlines()
    assert line.startswith("completed  step=5 steps_remaining=0 ")


def test_the_queue_is_paused_cancelled_and_resumed(sim, id):
    sim("pause", id)
    assert sim("run", id, 5)["steps_remaining"] == 5
    assert sim("cancel", id)["steps_remaining"] == 0
    sim("resume", id)
    assert sim("run", id, 2, "--wait")["step"] == 2
    assert sim("ping", id)["type"] == "ack"


@pytest.mark.parametrize("signal_flag", ["--sine", "--ricker"])
def test_a_source_sounds_unless_it_is_removed(sim, id, signal_flag):
    start = ("source", id, "speaker", signal_flag, 500, "--position", "0.1,0.1,0.1")
    sim(*start)
    sim("source", id, "speaker", "--remove")
    assert sim("run", id, 50, "--wait")["sum_squares"] == 0
    sim(*start)
    assert sim("run", id, 50, "--wait")["sum_squares"] > 0


def test_send_reads_a_command_from_standard_input(sim, id, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO('{"type": "run", "steps": 4}'))
    assert sim("send", id, "-", "--wait")["step"] == 4


def test_watch_streams_events_until_the_simulation_ends(sim, id, watcher):
    sim("run", id, 5, "--wait")
    sim("terminate", id)
    types = [json.loads(line)["type"] for line in watcher.stdout]
    assert ("completed" in types, types[-1], watcher.wait()) == (True, "terminated", 0)


def test_ctrl_c_ends_a_watch_quietly(watcher):
    watcher.send_signal(signal.SIGINT)
    assert (watcher.wait(), watcher.stderr.read().strip()) == (130, "")


def test_watch_until_idle_returns_when_the_steps_are_done(ringd, sim, id):
    sim("run", id, 20_000)
    last = ringd("sim", "watch", id, "--until-idle").out.splitlines()[-1]
    assert last == "state  state=idle step=20000 steps_remaining=0"


def test_a_room_is_steered_as_the_client_steers_it(sim, client):
    id = sim("create", "--shape", "8,6,4", "--receiver", "ear=0.1,0.1,0.1", "--history", "0.01")["id"]
    sim("source", id, "hum", "--sine", "300", "--cell", "1,1,1")
    sim("move", id, "hum", "--cell", "6,4,2")
    sim("move", id, "ear", "--receiver", "--position", "0.3,0.2,0.1")
    sim("wall", id, "x1", "0.4")
    assert sim("run", id, 500, "--speed", 2, "--wait")["step"] == 500
    twin = client.create_simulation(shape=(8, 6, 4), receivers=[{"name": "ear", "position": (0.1, 0.1, 0.1)}])
    twin.set_source("hum", {"type": "sine", "frequency": 300}, cell=(1, 1, 1))
    twin.move_source("hum", cell=(6, 4, 2))
    twin.move_receiver("ear", position=(0.3, 0.2, 0.1))
    twin.set_wall("x1", {"absorption": 0.4})
    twin.run(500)
    first, heard = client.simulation(id).recording()
    assert first > 0 and heard.any() and (heard == twin.receivers(first)).all()


def test_a_geometric_response_is_listed_shown_and_deleted(ringd, sim, client, id):
    room = {"size": (4, 3, 2.5), "walls": {"absorption": 0.5}, "source": (1, 1, 1), "duration": 0.05}
    rays = client.create_response(**room, method="geometric", rays=100).id
    later = sim("create", "--shape", "4,4,4")["id"]
    assert [item["id"] for item in sim("list")["items"]] == [id, rays, later]
    assert ringd("sim", "watch", rays, "--until-idle").status == 0
    assert ringd("sim", "list").out.splitlines()[2].split()[:3] == [rays, "completed", "-"]
    assert "geometric" in ringd("sim", "show", rays).out and ringd("sim", "progress", rays).status == 0
    rejected = ringd("sim", "run", rays, 5)
    assert rejected.status == 1 and len(rejected.err.splitlines()) == 1
    assert ringd("sim", "delete", rays).status == 0 and not client.responses(methods="geometric")
