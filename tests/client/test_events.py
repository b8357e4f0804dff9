import json

import pytest

from ringd.daemon.launcher import local_daemon
from ringd_client import Client, NotFound, ProtocolError, TransportError
from ringd_client.models import Cancelled, Completed, State

PROGRESS = {"type": "progress", "step": 7, "steps_remaining": 0, "energy": None, "sum_squares": 1}


def frame(event):
    return f"data: {json.dumps(event)}\n\n".encode()


def test_the_first_event_is_the_state(room):
    with room.events() as events:
        first = next(events)
    assert isinstance(first, State)
    assert first.id == room.id


def test_nothing_is_missed_before_the_first_read(room):
    with room.events() as events:
        ack = room.submit(1)
        room.run(1)
        room.terminate()
        assert ack.command_id in [event.command_id for event in events if isinstance(event, Completed)]


def test_a_cancelled_run_is_reported(room):
    with room.events() as events:
        ack = room.submit(10**12)
        room.cancel()
        assert next(event for event in events if isinstance(event, Cancelled)).command_id == ack.command_id


def test_the_stream_ends_when_the_simulation_is_deleted(room):
    events = room.events()
    room.delete()
    assert [event.type for event in events][:1] == ["state"]


def test_a_closed_stream_is_empty(room):
    events = room.events()
    events.close()
    assert list(events) == []


def test_subscribing_to_a_deleted_simulation_fails_at_once(room):
    room.delete()
    with pytest.raises(NotFound):
        room.events()


def test_unknown_types_fields_and_comments_are_ignored(stub, stub_room):
    stub.respond(b": awake\n\n", frame({"type": "novel"}), b"event: progress\n", frame(PROGRESS | {"novel": 1}))
    assert [event.step for event in stub_room.events()] == [7]


def test_an_event_may_be_cut_anywhere_and_hold_any_character(stub, stub_room):
    text = 'data: {"type": "error", "code": "x",\r\ndata: "detail": "é\u2028"}\r\n\r\n'.encode()
    stub.respond(*(bytes([byte]) for byte in text))
    assert [event.detail for event in stub_room.events()] == ["é\u2028"]


def test_a_malformed_event_is_a_protocol_error(stub, stub_room):
    stub.respond(frame({"type": "progress"}))
    with pytest.raises(ProtocolError, match="step"):
        stub_room.events()


def test_a_stream_that_breaks_is_not_taken_for_one_that_ended(stub, stub_room):
    stub.respond(frame(PROGRESS), headers={"Content-Length": 10_000})
    with pytest.raises(TransportError, match="broke"):
        list(stub_room.events())


@pytest.mark.slow
def test_a_stream_that_the_daemon_cuts_short_raises():
    with local_daemon("--backend", "cpu") as daemon, Client(daemon.url, retry_for=0) as client:
        events = client.create_simulation(shape=(2, 2, 2)).events()
        daemon.process.terminate()
        with pytest.raises(TransportError, match="stopping"):
            list(events)
