"""Between the wire and the rings: a user's command as the kernel's, and the kernel's event as a user's."""

import math

from ringd_client import models
from ringd_kernels.actor import Actor
from ringd_kernels.protocol import MAX_RUNS, MAX_SOURCES, MAX_STEP, Cmd, Fault, Flag, Reply, Wave
from ringd_kernels.ring import Command, Event
from ringd_kernels.wiring import Source, Waveform

from . import signals
from .errors import Invalid, NotFound, QueueFull, Refusal, TooLarge
from .rooms.box import locate

NO_TABLE = Waveform(Wave.TABLE)
_SIMPLE = {
    "ping": Command(Cmd.NOP),
    "pause": Command(Cmd.PAUSE),
    "resume": Command(Cmd.RESUME),
    "cancel": Command(Cmd.CANCEL),
    "get_progress": Command(Cmd.GET_PROGRESS),
    "terminate": Command(Cmd.TERMINATE),
}


def post(actor: Actor, command: models.Command, table: Waveform) -> int:
    """Check a command against the actor, send it and return its id. `table` holds a `samples` signal."""
    match command:
        case models.Run():
            return actor.post(Command(Cmd.RUN_STEPS, value=command.steps))
        case models.Inject():
            spot = locate(actor.blueprint.scene, command)
            return actor.inject(spot, command.amplitude, kick=command.mode == "kick")
        case models.SetSource():
            return actor.set_source(command.name, _source(actor, command, table))
    return actor.post(_SIMPLE[command.type])


def _source(actor: Actor, command: models.SetSource, table: Waveform) -> Source | None:
    scene, signal, known = actor.blueprint.scene, command.signal, command.name in actor.sources
    if signal is None:
        if not known:
            raise NotFound(f"name: there is no source {command.name!r} to remove", "unknown_source")
        return None
    if not known and len(actor.sources) == MAX_SOURCES:
        raise TooLarge(f"name: {command.name!r} would be one more than the {MAX_SOURCES} sources allowed")
    waveform = table if isinstance(signal, models.Samples) else signals.waveform(signal, scene.dt)
    return Source(scene, locate(scene, command), waveform, signal.amplitude)


def translate(event: Event) -> models.Event | Refusal:
    step, remaining = event.step, event.steps_remaining
    if event.type == Reply.ACK:
        return models.Ack(command_id=event.cmd_id, step=step, steps_remaining=remaining)
    if event.type == Reply.CANCELLED:
        reason = "terminated" if event.flags & Flag.ENDING else "cancelled"
        return models.Cancelled(command_id=event.cmd_id, step=step, reason=reason)
    if event.type == Reply.ERROR:
        return _refusal(event)
    measured = {
        "step": step,
        "steps_remaining": remaining,
        "energy": _finite(event.energy),
        "sum_squares": _finite(event.sum_squares),
    }
    if event.type == Reply.COMPLETED:
        return models.Completed.model_validate(measured | {"command_id": event.cmd_id})
    return (models.Terminated if event.type == Reply.TERMINATED else models.Progress).model_validate(measured)


def _refusal(event: Event) -> Refusal:
    if event.error == Fault.TOO_MANY_RUNS:
        return QueueFull(f"{MAX_RUNS} runs are unfinished; wait for one to complete, or cancel them")
    if event.error == Fault.BAD_STEP_COUNT:
        room = MAX_STEP - event.step - event.steps_remaining
        return Invalid(f"steps: the step count would pass 2^53; at most {room} more steps fit")
    return Refusal(f"the kernel refused a command that the daemon had checked: {Fault(event.error).name}")


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
