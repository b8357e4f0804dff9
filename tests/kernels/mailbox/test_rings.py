"""The kernel's side of the protocol, when the host is slow or wrong."""

import time

import numpy as np
import pytest

from ringd_kernels.mailbox.protocol import EVENT, MAX_RUNS, SLOTS, Cmd, Fault, Reply
from ringd_kernels.mailbox.rings import Command
from ringd_kernels.util.atomics import AtomicWords
from tests.kernels.driving import PING, ask, collect, finish, run
from tests.wire import wait_for

ONES = np.ones(8, np.float32).tobytes()


def test_the_host_reads_an_event_as_its_struct_lays_it_out(start):
    actor = start()
    actor.inject(actor.plan.scene.at_cell((1, 1, 1)), 3, kick=True)
    event = finish(actor, 5)
    slot = actor.rings.record["events"][actor.rings.received - 1]
    assert event._fields == EVENT.dtype.names and event == slot.item()


def test_both_rings_wrap_and_fill_without_losing_a_reply(start):
    actor = start()
    sent = [actor.post(PING) for _ in range(5 * SLOTS)]
    time.sleep(0.1)
    assert actor.rings.posted < len(sent)
    assert [event.cmd_id for event in collect(actor, lambda events: len(events) == len(sent))] == sent


def test_a_full_event_ring_drops_only_periodic_progress(start):
    actor = start(interval=1)
    actor.post(Command(Cmd.PAUSE))
    runs = [actor.post(run(10)) for _ in range(MAX_RUNS)]
    collect(actor, lambda events: len(events) == MAX_RUNS + 1)
    actor.post(Command(Cmd.RESUME))
    wait_for(lambda: actor.rings.step == 10 * MAX_RUNS)  # with nobody reading
    pings = [actor.post(PING) for _ in range(10)]
    events = collect(actor, lambda events: events and events[-1].cmd_id == pings[-1])
    assert [event.cmd_id for event in events if event.type == Reply.COMPLETED] == runs
    assert [event.cmd_id for event in events[-10:]] == pings
    assert 0 < sum(event.type == Reply.PROGRESS for event in events) < SLOTS


def test_cancelling_every_run_has_room_in_a_full_ring(start):
    actor = start()
    actor.post(Command(Cmd.PAUSE))
    runs = [actor.post(run(1)) for _ in range(MAX_RUNS)]
    cancel = actor.post(Command(Cmd.CANCEL))
    time.sleep(0.1)
    events = collect(actor, lambda events: events and events[-1].cmd_id == cancel)
    assert [event.cmd_id for event in events if event.type == Reply.CANCELLED] == runs


def test_a_full_sample_ring_stops_steps_but_never_commands(start):
    actor = start(listen=np.linspace(0, 1, 4000))
    slots = actor.plan.sample_slots
    actor.post(run(slots + 50))
    wait_for(lambda: actor.rings.step == slots)
    assert ask(actor, PING).step == slots
    assert actor.take_samples(slots).shape == (slots, 4000)
    wait_for(lambda: actor.rings.step == slots + 50)


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        (Command(99), Fault.UNKNOWN_COMMAND),
        (run(0), Fault.BAD_STEP_COUNT),
        (run(2**64 - 1), Fault.BAD_STEP_COUNT),
        (Command(Cmd.INJECT_IMPULSE, value=2**63, amounts=ONES), Fault.OUTSIDE_GRID),
        (Command(Cmd.INJECT_IMPULSE, value=63, amounts=ONES), Fault.OUTSIDE_GRID),
    ],
)
def test_the_kernel_refuses_a_bad_command_aloud(start, command, fault):
    actor = start()
    refusal = ask(actor, command)
    assert (refusal.type, refusal.error) == (Reply.ERROR, fault)
    progress = ask(actor, Command(Cmd.GET_PROGRESS))
    assert (progress.type, progress.sum_squares, progress.steps_remaining) == (Reply.ENERGY, 0, 0)


def test_the_rings_work_through_the_atomics_that_other_processors_need(start, monkeypatch):
    monkeypatch.setattr("ringd_kernels.mailbox.rings.ordered_words", AtomicWords)
    assert finish(start(), 7).step == 7
