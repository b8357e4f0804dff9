"""Driving an actor by hand."""

from ringd_kernels.mailbox.protocol import Cmd, Reply
from ringd_kernels.mailbox.rings import Command
from tests.wire import wait_for

PING = Command(Cmd.NOP)


def run(steps):
    return Command(Cmd.RUN_STEPS, value=steps)


def collect(actor, enough):
    """Poll until `enough` says so of the events so far."""
    events = []

    def poll():
        events.extend(actor.poll())
        return enough(events)

    wait_for(poll, 60)
    return events


def ask(actor, command):
    cmd_id = actor.post(command)
    return collect(actor, lambda events: any(event.cmd_id == cmd_id for event in events))[-1]


def finish(actor, steps):
    actor.post(run(steps))
    return collect(actor, lambda events: events and events[-1].type == Reply.COMPLETED)[-1]


def fill(actor, now, before):
    fields = [actor.plan.scene.grid.pad(field.astype("f4")) for field in (now, before)]
    actor.while_parked(lambda body: body.write_field(*fields)).result()


def field_of(actor):
    return actor.while_parked(lambda body: body.read_field()).result()
