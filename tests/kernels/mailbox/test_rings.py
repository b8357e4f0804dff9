"""The kernel's side of the protocol, when the host is slow or wrong."""

import time

import numpy as np
import pytest

from ringd_kernels.fdtd.events import Cancelled, Completed, Progress
from ringd_kernels.fdtd.limits import MAX_RUNS
from ringd_kernels.mailbox.protocol import EVENT, SLOTS, Cmd
from ringd_kernels.mailbox.rings import Command, RawEvent
from ringd_kernels.util.atomics import AtomicWords
from tests.kernels.driving import collect, finish, reply_to
from tests.wire import wait_for

ONES = np.ones(8, np.float32).tobytes()


def test_the_host_reads_an_event_as_its_struct_lays_it_out(start):
    actor = start()
    actor.inject(actor.plan.scene.at_cell((1, 1, 1)), 3, kick=True)
    event = finish(actor, 5)
    slot = actor._memory.mailbox["events"][actor.events_received - 1]
    assert RawEvent._fields == EVENT.dtype.names
    assert event == Completed(slot["cmd_id"], 5, 0, False, slot["energy"], slot["sum_squares"]) and event.energy > 0


def test_both_rings_wrap_and_fill_without_losing_a_reply(start):
    actor = start()
    sent = [actor.ping() for _ in range(5 * SLOTS)]
    time.sleep(0.1)
    assert actor.backlogged
    assert [event.command_id for event in collect(actor, lambda events: len(events) == len(sent))] == sent


def test_a_full_event_ring_drops_only_periodic_progress(start):
    actor = start(interval=1)
    actor.pause()
    runs = [actor.run(10) for _ in range(MAX_RUNS)]
    collect(actor, lambda events: len(events) == MAX_RUNS + 1)
    actor.resume()
    wait_for(lambda: actor.step == 10 * MAX_RUNS)  # with nobody reading
    pings = [actor.ping() for _ in range(10)]
    events = collect(actor, lambda events: events and events[-1].command_id == pings[-1])
    assert [event.command_id for event in events if isinstance(event, Completed)] == runs
    assert [event.command_id for event in events[-10:]] == pings
    assert 0 < sum(isinstance(event, Progress) for event in events) < SLOTS


def test_cancelling_every_run_has_space_in_a_full_ring(start):
    actor = start()
    actor.pause()
    runs = [actor.run(1) for _ in range(MAX_RUNS)]
    cancel = actor.cancel()
    time.sleep(0.1)
    events = collect(actor, lambda events: events and events[-1].command_id == cancel)
    assert [event.command_id for event in events if isinstance(event, Cancelled)] == runs


def test_a_full_sample_ring_stops_steps_but_never_commands(start):
    actor = start(listen=np.linspace(0, 1, 4000))
    slots = actor.plan.sample_slots
    actor.run(slots + 50)
    wait_for(lambda: actor.step == slots)
    assert reply_to(actor, actor.ping()).step == slots
    assert actor.take_samples(slots).shape == (slots, 4000)
    wait_for(lambda: actor.step == slots + 50)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (Command(99), "UNKNOWN_COMMAND"),
        (Command(Cmd.RUN_STEPS, value=0), f"at most {2**53 - 1} more steps"),
        (Command(Cmd.RUN_STEPS, value=2**64 - 1), f"at most {2**53 - 1} more steps"),
        (Command(Cmd.INJECT_IMPULSE, value=2**63, amounts=ONES), "OUTSIDE_GRID"),
        (Command(Cmd.INJECT_IMPULSE, value=63, amounts=ONES), "OUTSIDE_GRID"),
    ],
)
def test_the_kernel_rejects_a_bad_command(start, command, message):
    actor = start()
    assert message in str(reply_to(actor, actor._post(command)).error)
    progress = reply_to(actor, actor.measure())
    assert (progress.energy, progress.sum_squares, progress.steps_remaining) == (0, 0, 0)


def test_the_rings_work_through_the_atomics_that_other_processors_need(start, monkeypatch):
    monkeypatch.setattr("ringd_kernels.mailbox.rings.ordered_words", AtomicWords)
    assert finish(start(), 7).step == 7
