"""Between the wire and the rings: a user's command as the kernel's, and the kernel's event as a user's."""

import math
from typing import Any

from ringd_client import models
from ringd_kernels.actor import Actor
from ringd_kernels.protocol import MAX_RUNS, MAX_SOURCES, MAX_STEP, Cmd, Fault, Flag, Reply, Wave
from ringd_kernels.ring import Command, Event
from ringd_kernels.wiring import Source, Waveform

from . import signals
from .errors import Invalid, NotFound, QueueFull, Refusal, TooLarge
from .rooms.room import Room

NO_TABLE = Waveform(Wave.TABLE)
_SIMPLE = {
    "ping": Command(Cmd.NOP),
    "pause": Command(Cmd.PAUSE),
    "resume": Command(Cmd.RESUME),
    "cancel": Command(Cmd.CANCEL),
    "get_progress": Command(Cmd.GET_PROGRESS),
    "terminate": Command(Cmd.TERMINATE),
}


def post(actor: Actor, room: Room, command: models.Command, table: Waveform) -> int:
    """Check a command against the actor, send it and return its id. `table` holds a `samples` signal."""
    if command.type == "run":
        return actor.post(Command(Cmd.RUN_STEPS, value=command.steps))
    if command.type == "inject":
        spot = room.locate(command)
        return actor.inject(spot, command.amplitude, kick=command.mode == "kick")
    if command.type == "set_source":
        return actor.set_source(command.name, _source(actor, room, command, table))
    return actor.post(_SIMPLE[command.type])


def _source(actor: Actor, room: Room, command: models.SetSource, table: Waveform) -> Source | None:
    scene, signal, known = actor.blueprint.scene, command.signal, command.name in actor.sources
    if signal is None:
        if not known:
            raise NotFound(f"name: there is no source {command.name!r} to remove", "unknown_source")
        return None
    if not known and len(actor.sources) == MAX_SOURCES:
        raise TooLarge(f"name: {command.name!r} would be one more than the {MAX_SOURCES} sources allowed")
    waveform = table if isinstance(signal, models.Samples) else signals.waveform(signal, scene.dt)
    return Source(scene, room.locate(command), waveform, signal.amplitude)


def reply(event: Event) -> models.Event | Refusal:
    """The answer to a command."""
    if event.type == Reply.ACK:
        return models.Ack(command_id=event.cmd_id, step=event.step, steps_remaining=event.steps_remaining)
    return _refusal(event) if event.type == Reply.ERROR else measurement(event)


def ending(event: Event) -> models.Event:
    """The last event of a run."""
    if event.type == Reply.COMPLETED:
        return models.Completed(command_id=event.cmd_id, **_measured(event))
    reason = "terminated" if event.flags & Flag.ENDING else "cancelled"
    return models.Cancelled(command_id=event.cmd_id, step=event.step, reason=reason)


def measurement(event: Event) -> models.Event:
    return (models.Terminated if event.type == Reply.TERMINATED else models.Progress)(**_measured(event))


def _measured(event: Event) -> dict[str, Any]:
    return {
        "step": event.step,
        "steps_remaining": event.steps_remaining,
        "energy": event.energy if math.isfinite(event.energy) else None,
        "sum_squares": event.sum_squares if math.isfinite(event.sum_squares) else None,
    }


def _refusal(event: Event) -> Refusal:
    if event.error == Fault.TOO_MANY_RUNS:
        return QueueFull(f"{MAX_RUNS} runs are unfinished; wait for one to complete, or cancel them")
    if event.error == Fault.BAD_STEP_COUNT:
        room = MAX_STEP - event.step - event.steps_remaining
        return Invalid(f"steps: the step count would pass 2^53; at most {room} more steps fit")
    return Refusal(f"the kernel refused a command that the daemon had checked: {Fault(event.error).name}")
