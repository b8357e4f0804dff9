"""The events that each command of an actor produces."""

import numpy as np

from ringd_kernels.errors import TooManyRuns, Unknown
from ringd_kernels.fdtd.events import Acknowledged, Cancelled, Completed, Progress, Rejected, Terminated
from ringd_kernels.fdtd.io_tables import Source, Waveform
from ringd_kernels.fdtd.limits import MAX_RUNS
from ringd_kernels.fdtd.structs import Wave
from ringd_kernels.fdtd.trajectory import Trajectory
from tests.kernels.driving import collect, field_of, finish, reply_to, until_completed


def test_a_run_is_acknowledged_reported_on_and_completed(start):
    actor = start(interval=4)
    run = actor.run(6)
    assert until_completed(actor) == [
        Acknowledged(run, 0, 6, False),
        Progress(0, 4, 2, False, 0, 0),
        Completed(run, 6, 0, False, 0, 0),
    ]
    assert actor.events_received == 3


def test_a_cancelled_run_says_whether_the_kernel_is_terminating(start):
    actor = start()
    actor.pause()
    first, _, second, _ = actor.run(5), actor.cancel(), actor.run(7), actor.terminate()
    events = collect(actor, lambda events: events and isinstance(events[-1], Terminated))
    cancelled = [(event.command_id, event.terminating) for event in events if isinstance(event, Cancelled)]
    assert cancelled == [(first, False), (second, True)]
    assert all(event.paused for event in events)


def test_one_run_too_many_is_rejected(start):
    actor = start()
    actor.pause()
    runs = [actor.run(1) for _ in range(MAX_RUNS + 1)]
    assert isinstance(reply_to(actor, runs[-1]).error, TooManyRuns)


def test_an_update_that_fails_on_the_host_is_rejected_in_its_place(start):
    actor = start()
    point = actor.plan.scene.at_cell((1, 1, 1))
    sent = [actor.ping(), actor.move_source("a", point), actor.set_source("b", None), actor.ping()]
    events = collect(actor, lambda events: len(events) == len(sent))
    assert [event.command_id for event in events] == sent
    assert [type(event) for event in events] == [Acknowledged, Rejected, Rejected, Acknowledged]
    assert isinstance(events[1].error, Unknown) and "'a'" in str(events[1].error) and "'b'" in str(events[2].error)


def test_updating_a_table_does_not_restart_a_source(start):
    fields = []
    for move in False, True:
        actor = start(listen=[0.5])
        point = actor.plan.scene.at_cell((1, 1, 1))
        actor.set_source("s", Source(Trajectory.at(point), Waveform(Wave.SINE, 0.07), 1))
        finish(actor, 9)
        if move:
            actor.move_receiver(0, point)
        finish(actor, 9)
        fields.append(field_of(actor))
    assert fields[0].any()
    np.testing.assert_array_equal(*fields)


def test_a_measurement_shows_an_overflow(start):
    actor = start()
    assert not reply_to(actor, actor.measure()).overflowed
    for _ in range(2):
        actor.inject(actor.plan.scene.at_cell((1, 1, 1)), 3e38, kick=False)
    assert reply_to(actor, actor.measure()).overflowed
