"""Helpers that drive an actor without the service."""

from ringd_kernels.fdtd.events import Acknowledged, Completed
from tests.wire import wait_for


def collect(actor, enough):
    """Poll until `enough` is true of the events so far, and return them."""
    events = []

    def poll():
        events.extend(actor.poll())
        return enough(events)

    wait_for(poll, 60)
    return events


def reply_to(actor, command_id):
    events = collect(actor, lambda events: any(event.command_id == command_id for event in events))
    return next(event for event in events if event.command_id == command_id)


def until_completed(actor):
    return collect(actor, lambda events: events and isinstance(events[-1], Completed))


def finish(actor, steps):
    actor.run(steps)
    return until_completed(actor)[-1]


def fill(actor, now, before):
    grid = actor.plan.scene.grid
    fields = [grid.pad(grid.cells_of(field.astype("f4"))) for field in (now, before)]
    assert isinstance(reply_to(actor, actor.set_field(*fields)), Acknowledged)


def perform(actor, command_id):
    assert isinstance(reply_to(actor, command_id), Acknowledged)


def snapshot_of(actor):
    taken = actor.snapshot()
    collect(actor, lambda _: taken.done())
    return taken.result()


def field_of(actor):
    return actor.read_field().result()[1]
