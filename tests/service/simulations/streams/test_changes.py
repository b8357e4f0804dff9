"""`change` events, by which one client follows what others do."""

from ringd_client.models import Change

CHANGES = [
    {"type": "set_source", "name": "hum", "cell": [1, 1, 1], "signal": {"type": "sine", "frequency": 90}},
    {"type": "move_source", "name": "hum", "position": [0.2, 0.2, 0.2]},
    {"type": "move_receiver", "name": "ear", "cell": [2, 2, 2]},
    {"type": "set_wall", "name": "x0", "wall": {"absorption": {"125": 0.3}}},
    {"type": "set_source", "name": "hum", "signal": None},
]
RECORDING = {"type": "set_source", "name": "song", "cell": [1, 1, 1]}


def changes_until_now(socket):
    socket.send("ping", request_id="now")
    events = []
    while (event := socket.receive()).get("request_id") != "now":
        events.append(event)
    return [event for event in events if event["type"] == "change"]


def test_a_socket_that_asks_hears_of_each_change_at_its_step(sim):
    with sim.socket() as asking, sim.socket() as silent:
        asking.send("subscribe", changes=True)
        asking.until("ack")
        expected = []
        for number, command in enumerate(CHANGES):
            sim.run(3)
            step = sim.do(**command, request_id=number, idempotency_key=str(number))["step"]
            sim.do(**command, idempotency_key=str(number))  # a repeat changes nothing
            expected.append({"type": "change", "step": step, "command": command})
        assert sim.post("move_source", name="nobody", cell=[1, 1, 1]).status_code == 404
        sim.do("inject", cell=[1, 1, 1], amplitude=1)
        assert changes_until_now(asking) == expected
        assert changes_until_now(silent) == []


def test_values_are_left_out_and_the_stream_lasts_until_it_is_ended(sim):
    with sim.socket() as socket:
        socket.send("subscribe", changes=True)
        socket.send("subscribe", slice=None)
        socket.send(**RECORDING, signal={"type": "samples", "values": [1, 2, 3], "sample_rate": 8000})
        socket.send("feed", name="song", values=[4])
        [change] = changes_until_now(socket)
        assert change["command"] == RECORDING | {"signal": {"type": "samples", "sample_rate": 8000}}
        socket.send("subscribe", changes=False)
        socket.send(**RECORDING, signal=None)
        assert changes_until_now(socket) == []


def test_the_client_gives_change_events(client):
    with client.create_simulation(shape=(4, 4, 4)) as room, room.subscribe(changes=True) as stream:
        room.set_wall("x1", "anechoic")
        change = next(event for event in stream if isinstance(event, Change))
    assert change.command == {"type": "set_wall", "name": "x1", "wall": "anechoic"}
