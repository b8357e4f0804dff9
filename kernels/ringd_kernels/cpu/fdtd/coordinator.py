"""The actor's main loop on the CPU: `cuda/fdtd/coordinator.cuh` in Numba, serving the same rings."""

import math
from typing import Any

import numpy as np

from ringd_kernels.fdtd.limits import MAX_RUNS, MAX_STEP
from ringd_kernels.fdtd.structs import CORNERS, MAILBOX, SOURCE_TABLE
from ringd_kernels.mailbox.protocol import SLOTS, Cmd, Exit, Fault, Flag, Reply
from ringd_kernels.util.atomics import acquire, release
from ringd_kernels.util.jit import compiled, internal

from . import sources_receivers, stencil, threads
from .native import MAX_WAKEUPS, array_at, await_wakeup, nanoseconds, pointer

_MAILBOX, _SOURCE_TABLE_BYTES, _STAGED_TABLE = MAILBOX.dtype, SOURCE_TABLE.size, MAILBOX.offset("source_table")
_SOURCE_TABLE = SOURCE_TABLE.dtype
_UNMEASURED = math.nan, math.nan
_SPIN_NS = 400_000  # how long to spin for the next command before sleeping until the host's wake-up


@compiled
def serve(setups: Any, wake_pipe: int) -> None:
    """Alternate between commands and bursts of steps until there is a reason to exit."""
    setup = setups[0]
    mailbox = array_at(setup.mailbox, 1, _MAILBOX)[0]
    state = mailbox.run_state
    state.exit = Exit.NOT_YET
    lease = acquire(mailbox.lease)
    leased_at = busy_at = nanoseconds()
    while True:
        busy = _take_commands(setup, mailbox)
        parking = acquire(mailbox.parks) != np.int64(setup.parks)
        now = nanoseconds()
        if acquire(mailbox.lease) != lease:
            lease, leased_at = acquire(mailbox.lease), now
        if not state.exit and (parking or now - leased_at > np.int64(setup.lease_ns)):
            state.exit = Exit.PARKED if parking else Exit.LEASE_LAPSED
        if state.exit:
            break
        if _take_steps(setup, mailbox) or busy:
            busy_at = nanoseconds()
        elif now - busy_at > _SPIN_NS:
            await_wakeup(wake_pipe, 250, MAX_WAKEUPS)
    threads.stop_workers(setup)


@internal()
def _spare_slots(mailbox: Any) -> int:
    """Count the event slots that are free and not reserved for the end of a run."""
    unread = acquire(mailbox.events_head) - acquire(mailbox.events_tail)
    return int(SLOTS - unread - np.int64(mailbox.run_state.run_count))


@internal()
def _publish(mailbox: Any) -> None:
    state = mailbox.run_state
    release(mailbox.runnable, 0 if state.paused else np.int64(state.end - state.step))
    release(mailbox.step, state.step)


@internal()
def _emit(mailbox: Any, reply: int, cmd_id: Any, measured: tuple[float, float], fault: int) -> None:
    state, head = mailbox.run_state, acquire(mailbox.events_head)
    event = mailbox.events[head % SLOTS]
    event.type, event.cmd_id, event.error = reply, cmd_id, fault
    event.flags = (Flag.PAUSED.value if state.paused else 0) | (Flag.ENDING.value if state.exit else 0)
    event.step, event.steps_remaining = state.step, state.end - state.step
    event.energy, event.sum_squares = measured
    _publish(mailbox)
    release(mailbox.events_head, head + 1)


@internal()
def _end_run(mailbox: Any, reply: int, measured: tuple[float, float]) -> None:
    state = mailbox.run_state
    _emit(mailbox, reply, state.runs[state.first_run].cmd_id, measured, Fault.NONE.value)
    state.first_run = (state.first_run + 1) % MAX_RUNS
    state.run_count -= 1


@internal()
def _take_commands(setup: Any, mailbox: Any) -> bool:
    """Execute the waiting commands, and return whether there were any.

    It stops early unless the event ring has space for a reply and for a run's end.
    """
    first = tail = acquire(mailbox.commands_tail)
    head = acquire(mailbox.commands_head)
    while tail < head and _spare_slots(mailbox) >= 2 and not mailbox.run_state.exit:
        command = mailbox.commands[tail % SLOTS]
        cmd, cmd_id = command.cmd, command.cmd_id
        fault = _execute(setup, mailbox, command)
        reply, measured = Reply.ERROR.value if fault else Reply.ACK.value, _UNMEASURED
        if cmd == Cmd.TERMINATE:
            reply, measured = Reply.TERMINATED.value, threads.measure(setup, mailbox.run_state.now)
        elif cmd == Cmd.GET_PROGRESS:
            reply = Reply.ENERGY.value if setup.track_energy else Reply.PROGRESS.value
            measured = threads.measure(setup, mailbox.run_state.now)
        tail += 1
        _publish(mailbox)
        release(mailbox.commands_tail, tail)
        _emit(mailbox, reply, cmd_id, measured, fault)
        if cmd == Cmd.GET_PROGRESS and acquire(mailbox.parks) != np.int64(setup.parks):
            break  # a ring full of these could take minutes, so a park does not wait for the rest
    return bool(tail > first)


@internal()
def _execute(setup: Any, mailbox: Any, command: Any) -> int:
    state, cmd = mailbox.run_state, command.cmd
    if cmd == Cmd.RUN_STEPS:
        return _queue_run(state, command)
    if cmd == Cmd.INJECT_IMPULSE:
        return _inject(setup, state.now, command)
    if cmd == Cmd.PAUSE or cmd == Cmd.RESUME:
        state.paused = cmd == Cmd.PAUSE
    elif cmd == Cmd.CANCEL or cmd == Cmd.TERMINATE:
        if cmd == Cmd.TERMINATE:
            state.exit = Exit.TERMINATED
        while state.run_count:
            _end_run(mailbox, Reply.CANCELLED.value, _UNMEASURED)
        state.end = state.step
    elif cmd == Cmd.SET_SOURCE:
        _load_sources(setup)
        _start_emitters(setup, command.value, state.step)
    elif cmd == Cmd.UPDATE_TABLES:
        _load_sources(setup)
    elif cmd != Cmd.NOP and cmd != Cmd.GET_PROGRESS:
        return Fault.UNKNOWN_COMMAND.value
    return Fault.NONE.value


@internal()
def _queue_run(state: Any, command: Any) -> int:
    if state.run_count == MAX_RUNS:
        return Fault.TOO_MANY_RUNS.value
    if command.value == 0 or command.value > np.uint64(MAX_STEP) - state.end:
        return Fault.BAD_STEP_COUNT.value
    state.end += command.value
    run = state.runs[(state.first_run + state.run_count) % MAX_RUNS]
    run.cmd_id, run.end = command.cmd_id, state.end
    state.run_count += 1
    return Fault.NONE.value


@internal()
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


@internal()
def _load_sources(setup: Any) -> None:
    staged = pointer(setup.mailbox + np.uint64(_STAGED_TABLE), np.uint8)
    own = pointer(setup.source_table, np.uint8)
    for byte in range(_SOURCE_TABLE_BYTES):
        own[byte] = staged[byte]


@internal()
def _start_emitters(setup: Any, first: int, step: int) -> None:
    table = array_at(setup.source_table, 1, _SOURCE_TABLE)[0]
    for number in range(np.int64(first), np.int64(table.emitter_count)):
        table.emitters[number].start = step


@internal()
def _take_steps(setup: Any, mailbox: Any) -> bool:
    """Run one burst of steps, and return whether it took any.

    A burst stops at a run's end, at a progress step, at the step limit, or when the sample ring is full.
    """
    state = mailbox.run_state
    if state.paused or not state.run_count:
        return False
    first, interval = int(np.int64(state.step)), int(np.int64(setup.progress_interval))
    run_end = int(np.int64(state.runs[state.first_run].end))
    last = min(first + setup.burst, run_end, (first // interval + 1) * interval, acquire(mailbox.step_limit))
    if setup.receivers:
        last = min(last, acquire(mailbox.samples_tail) + setup.sample_slots)
    if last <= first:
        return False
    sources_receivers.compute_levels(setup, first, last - first)
    step = first
    while step < last:
        sources_receivers.accumulate_dft(setup, state.now, step)
        taken = threads.advance(
            setup, state.now, step - first, min(last - step, sources_receivers.steps_until_dft(setup, step))
        )
        state.now ^= taken & 1
        step += taken
    sources_receivers.deliver_samples(setup, first, last - first)
    state.step = last
    reporting = last % interval == 0 and _spare_slots(mailbox) > 2
    measured = threads.measure(setup, state.now) if reporting or last == run_end else _UNMEASURED
    if reporting:
        _emit(mailbox, Reply.PROGRESS.value, np.uint64(0), measured, Fault.NONE.value)
    if last == run_end:
        _end_run(mailbox, Reply.COMPLETED.value, measured)
    _publish(mailbox)
    return True
