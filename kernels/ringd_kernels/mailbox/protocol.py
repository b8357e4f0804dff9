"""Everything that the host and an actor's kernel agree on, defined once for Python, Numba and CUDA.

The two share a mailbox in host memory. It holds two single-producer rings, host to kernel (H2K) for commands and
kernel to host (K2H) for events, and a few counters. Each counter has one writer and a cache line to itself, and is
written with release and read with acquire ordering.
"""

from enum import IntEnum

from ringd_kernels.util.structs import header, struct

SLOTS = 256  # in each ring
SLOT_BYTES = 64


class Cmd(IntEnum):
    NOP = 0
    RUN_STEPS = 1  # `value` steps
    PAUSE = 2
    RESUME = 3
    TERMINATE = 4
    INJECT_IMPULSE = 5  # `amounts` at the eight cells whose lowest is cell `value`
    SET_SOURCE = 6  # adopt the mailbox's wiring, and start its voice number `value` now
    GET_PROGRESS = 7
    CANCEL = 8
    UPDATE_TABLES = 9  # adopt the mailbox's wiring, after the host has changed any of the kernel's tables


class Reply(IntEnum):
    """An event's type. Its `cmd_id` names the command that it concerns; periodic progress has 0."""

    ACK = 0
    PROGRESS = 1
    ERROR = 2
    TERMINATED = 3
    ENERGY = 4  # answers GET_PROGRESS when energy is tracked
    COMPLETED = 5
    CANCELLED = 6


class Flag(IntEnum):
    KICK = 1  # on INJECT_IMPULSE: leave the field of the step before alone
    PAUSED = 2  # on any event: the queue is held
    ENDING = 4  # on any event: the kernel is terminating


class Fault(IntEnum):
    NONE = 0
    UNKNOWN_COMMAND = 1
    TOO_MANY_RUNS = 2
    BAD_STEP_COUNT = 3
    OUTSIDE_GRID = 4


class Exit(IntEnum):
    NOT_YET = 0
    PARKED = 1
    LEASE_LAPSED = 2
    TERMINATED = 3


COMMAND = struct("Command", align=64, cmd="u32", flags="u32", cmd_id="u64", value="u64", amounts="float[8]")
EVENT = struct(
    "Event", align=64, type="u32", flags="u32", cmd_id="u64", step="u64", steps_remaining="u64",
    energy="double", error="u32", sum_squares="double",
)  # fmt: skip
COUNTER = struct("Counter", align=64, value="u64")

RINGS = struct(
    "Rings",
    commands_head="Counter",  # written by the host
    events_tail="Counter",
    samples_tail="Counter",
    gate="Counter",  # the step past which the kernel does not go; it may fall
    parks="Counter",  # a kernel parks once this differs from what its launch was given
    lease="Counter",  # and by itself, once this has stood still for `lease_ns`
    commands_tail="Counter",  # written by the kernel
    events_head="Counter",
    step="Counter",  # which is also the head of the sample ring
    runnable="Counter",  # steps that are queued and not held; it falls too
    commands=f"Command[{SLOTS}]",
    events=f"Event[{SLOTS}]",
)

assert COMMAND.size == EVENT.size == COUNTER.size == SLOT_BYTES

HEADER = header([COMMAND, EVENT, COUNTER], [Cmd, Reply, Flag, Fault, Exit], {"SLOTS": SLOTS})
