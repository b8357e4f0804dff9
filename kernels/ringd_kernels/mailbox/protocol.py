"""The commands, events and counters that the host and a resident kernel exchange.

They are declared once here for Python, Numba and CUDA. The two sides share a mailbox in host memory. It starts with two
single-producer rings and a few counters. Commands go from host to kernel (H2K), and events from kernel to host (K2H).
Each counter has one writer and a cache line to itself. It is written with release and read with acquire ordering.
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
    INJECT_IMPULSE = 5  # add `amounts` to the eight cells whose lowest is cell `value`
    SET_SOURCE = 6  # load the mailbox's source table, and start its emitters from number `value` on
    GET_PROGRESS = 7
    CANCEL = 8
    UPDATE_TABLES = 9  # load the mailbox's source table, after the host has changed any of the kernel's tables


class Reply(IntEnum):
    """An event's type. Its `cmd_id` names the command that it concerns; periodic progress has 0."""

    ACK = 0
    PROGRESS = 1
    ERROR = 2
    TERMINATED = 3
    ENERGY = 4  # the reply to GET_PROGRESS when energy is tracked
    COMPLETED = 5
    CANCELLED = 6


class Flag(IntEnum):
    KICK = 1  # on INJECT_IMPULSE: leave the previous step's field unchanged
    PAUSED = 2  # on any event: the runs are paused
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
    step_limit="Counter",  # the kernel steps no further than this; the host may also lower it
    parks="Counter",  # the kernel parks once this differs from its value at launch
    lease="Counter",  # the kernel also parks if this stays unchanged for `lease_ns`
    commands_tail="Counter",  # written by the kernel
    events_head="Counter",
    step="Counter",  # this is also the head of the sample ring
    runnable="Counter",  # the steps that are queued, or 0 while paused
    halo_messages="Counter",  # the packets that its blocks have sent to each other (K2K)
    commands=f"Command[{SLOTS}]",
    events=f"Event[{SLOTS}]",
)

assert COMMAND.size == EVENT.size == COUNTER.size == SLOT_BYTES

HEADER = header([COMMAND, EVENT, COUNTER], [Cmd, Reply, Flag, Fault, Exit], {"SLOTS": SLOTS})
