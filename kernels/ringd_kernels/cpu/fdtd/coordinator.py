"""The actor's main loop on the CPU: `cuda/fdtd/coordinator.cuh` in Numba, serving the same rings."""

import math
from typing import Any

import numpy as np

from ringd_kernels.fdtd.limits import MAX_RUNS, MAX_STEP
from ringd_kernels.fdtd.structs import CORNERS, MAILBOX, WIRING
from ringd_kernels.mailbox.protocol import SLOTS, Cmd, Exit, Fault, Flag, Reply
from ringd_kernels.util.atomics import acquire, release
from ringd_kernels.util.jit import compiled

from . import sources_receivers, stencil, threads
from .native import MAX_RINGS, array_at, await_bell, nanoseconds, pointer

_MAILBOX, _WIRING_BYTES, _STAGED_WIRING = MAILBOX.dtype, WIRING.size, MAILBOX.offset("wiring")
_WIRING = WIRING.dtype
_UNMEASURED = math.nan, math.nan
_PATIENCE_NS = 400_000  # of spinning for the next command, before sleeping until the host rings


@compiled
def serve(setups: Any, bell: int) -> None:
    """Take commands and steps in turn until there is a reason to exit."""
    setup = setups[0]
    mailbox = array_at(setup.mailbox, 1, _MAILBOX)[0]
    ledger = mailbox.ledger
    ledger.exit = Exit.NOT_YET
    lease = acquire(mailbox.lease)
    leased_at = busy_at = nanoseconds()
    while True:
        busy = _take_commands(setup, mailbox)
        parking = acquire(mailbox.parks) != np.int64(setup.parks)
        now = nanoseconds()
        if acquire(mailbox.lease) != lease:
            lease, leased_at = acquire(mailbox.lease), now
        if not ledger.exit and (parking or now - leased_at > np.int64(setup.lease_ns)):
            ledger.exit = Exit.PARKED if parking else Exit.LEASE_LAPSED
        if ledger.exit:
            break
        if _take_steps(setup, mailbox) or busy:
            busy_at = nanoseconds()
        elif now - busy_at > _PATIENCE_NS:
            await_bell(bell, 250, MAX_RINGS)
    threads.dismiss(setup)


@compiled
def _spare_slots(mailbox: Any) -> int:
    """K2H slots that are free, and not held in reserve for the end of a run."""
    unread = acquire(mailbox.events_head) - acquire(mailbox.events_tail)
    return int(SLOTS - unread - np.int64(mailbox.ledger.run_count))


@compiled
def _publish(mailbox: Any) -> None:
    ledger = mailbox.ledger
    release(mailbox.runnable, 0 if ledger.paused else np.int64(ledger.end - ledger.step))
    release(mailbox.step, ledger.step)


@compiled
def _emit(mailbox: Any, reply: int, cmd_id: Any, measured: tuple[float, float], fault: int) -> None:
    ledger, head = mailbox.ledger, acquire(mailbox.events_head)
    event = mailbox.events[head % SLOTS]
    event.type, event.cmd_id, event.error = reply, cmd_id, fault
    event.flags = (Flag.PAUSED.value if ledger.paused else 0) | (Flag.ENDING.value if ledger.exit else 0)
    event.step, event.steps_remaining = ledger.step, ledger.end - ledger.step
    event.energy, event.sum_squares = measured
    _publish(mailbox)
    release(mailbox.events_head, head + 1)


@compiled
def _end_run(mailbox: Any, reply: int, measured: tuple[float, float]) -> None:
    ledger = mailbox.ledger
    _emit(mailbox, reply, ledger.runs[ledger.first_run].cmd_id, measured, Fault.NONE.value)
    ledger.first_run = (ledger.first_run + 1) % MAX_RUNS
    ledger.run_count -= 1


@compiled
def _take_commands(setup: Any, mailbox: Any) -> bool:
    """Answer the commands that are there now, as long as there is room for an answer and for a run's end."""
    first = tail = acquire(mailbox.commands_tail)
    head = acquire(mailbox.commands_head)
    while tail < head and _spare_slots(mailbox) >= 2 and not mailbox.ledger.exit:
        command = mailbox.commands[tail % SLOTS]
        cmd, cmd_id = command.cmd, command.cmd_id
        fault = _obey(setup, mailbox, command)
        reply, measured = Reply.ERROR.value if fault else Reply.ACK.value, _UNMEASURED
        if cmd == Cmd.TERMINATE:
            reply, measured = Reply.TERMINATED.value, threads.measure(setup, mailbox.ledger.now)
        elif cmd == Cmd.GET_PROGRESS:
            reply = Reply.ENERGY.value if setup.track_energy else Reply.PROGRESS.value
            measured = threads.measure(setup, mailbox.ledger.now)
        tail += 1
        _publish(mailbox)
        release(mailbox.commands_tail, tail)
        _emit(mailbox, reply, cmd_id, measured, fault)
        if cmd == Cmd.GET_PROGRESS and acquire(mailbox.parks) != np.int64(setup.parks):
            break  # a ring full of these could take minutes, so a park does not wait for the rest
    return bool(tail > first)


@compiled
def _obey(setup: Any, mailbox: Any, command: Any) -> int:
    ledger, cmd = mailbox.ledger, command.cmd
    if cmd == Cmd.RUN_STEPS:
        return _queue_run(ledger, command)
    if cmd == Cmd.INJECT_IMPULSE:
        return _inject(setup, ledger.now, command)
    if cmd == Cmd.PAUSE or cmd == Cmd.RESUME:
        ledger.paused = cmd == Cmd.PAUSE
    elif cmd == Cmd.CANCEL or cmd == Cmd.TERMINATE:
        if cmd == Cmd.TERMINATE:
            ledger.exit = Exit.TERMINATED
        while ledger.run_count:
            _end_run(mailbox, Reply.CANCELLED.value, _UNMEASURED)
        ledger.end = ledger.step
    elif cmd == Cmd.SET_SOURCE:
        _rewire(setup)
        _start_voice(setup, command.value, ledger.step)
    elif cmd == Cmd.UPDATE_TABLES:
        _rewire(setup)
    elif cmd != Cmd.NOP and cmd != Cmd.GET_PROGRESS:
        return Fault.UNKNOWN_COMMAND.value
    return Fault.NONE.value


@compiled
def _queue_run(ledger: Any, command: Any) -> int:
    if ledger.run_count == MAX_RUNS:
        return Fault.TOO_MANY_RUNS.value
    if command.value == 0 or command.value > np.uint64(MAX_STEP) - ledger.end:
        return Fault.BAD_STEP_COUNT.value
    ledger.end += command.value
    run = ledger.runs[(ledger.first_run + ledger.run_count) % MAX_RUNS]
    run.cmd_id, run.end = command.cmd_id, ledger.end
    ledger.run_count += 1
    return Fault.NONE.value


@compiled
def _inject(setup: Any, now: int, command: Any) -> int:
    row, plane, cells = stencil.strides(setup)
    if command.value >= np.uint64(cells):
        return Fault.OUTSIDE_GRID.value
    corners = np.arange(CORNERS)
    where = np.int64(command.value) + (corners >> 2) * plane + (corners >> 1 & 1) * row + (corners & 1)
    for corner in corners:
        if command.amounts[corner] and where[corner] >= cells:
            return Fault.OUTSIDE_GRID.value
    for age in range(1 if command.flags & Flag.KICK else 2):
        u = pointer(setup.fields[now ^ age], np.float32)
        for corner in corners:
            if command.amounts[corner]:
                u[where[corner]] += command.amounts[corner]
    return Fault.NONE.value


@compiled
def _rewire(setup: Any) -> None:
    staged, own = (
        pointer(setup.mailbox + np.uint64(_STAGED_WIRING), np.uint8),
        pointer(setup.wiring, np.uint8),
    )
    for byte in range(_WIRING_BYTES):
        own[byte] = staged[byte]


@compiled
def _start_voice(setup: Any, started: int, step: int) -> None:
    wiring = array_at(setup.wiring, 1, _WIRING)[0]
    if started < wiring.voice_count:
        wiring.voices[started].start = step


@compiled
def _take_steps(setup: Any, mailbox: Any) -> bool:
    """Run one burst, which stops at a run's end, at a progress step, at the gate, and where the sample ring is full."""
    ledger = mailbox.ledger
    if ledger.paused or not ledger.run_count:
        return False
    first, interval = int(np.int64(ledger.step)), int(np.int64(setup.progress_interval))
    run_end = int(np.int64(ledger.runs[ledger.first_run].end))
    last = min(first + setup.burst, run_end, (first // interval + 1) * interval, acquire(mailbox.gate))
    if setup.receivers:
        last = min(last, acquire(mailbox.samples_tail) + setup.sample_slots)
    if last <= first:
        return False
    sources_receivers.compute_levels(setup, first, last - first)
    step = first
    while step < last:
        sources_receivers.survey(setup, ledger.now, step)
        taken = threads.advance(
            setup, ledger.now, step - first, min(last - step, sources_receivers.until_survey(setup, step))
        )
        ledger.now ^= taken & 1
        step += taken
    sources_receivers.deliver_samples(setup, first, last - first)
    ledger.step = last
    reporting = last % interval == 0 and _spare_slots(mailbox) > 2
    measured = threads.measure(setup, ledger.now) if reporting or last == run_end else _UNMEASURED
    if reporting:
        _emit(mailbox, Reply.PROGRESS.value, np.uint64(0), measured, Fault.NONE.value)
    if last == run_end:
        _end_run(mailbox, Reply.COMPLETED.value, measured)
    _publish(mailbox)
    return True
