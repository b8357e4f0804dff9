"""The tables that the host shares with the FDTD kernels, declared once for NumPy, Numba and CUDA."""

from enum import IntEnum

from ringd_kernels.mailbox import protocol
from ringd_kernels.util.structs import header, struct

from .limits import MAX_BRANCHES, MAX_RUNS, MAX_SOURCES, MAX_STEP

MAX_STOPS = 3  # the places that a moving source or receiver is in at once
MAX_VOICES = MAX_SOURCES * MAX_STOPS
CORNERS = 8  # the cells that a position is spread over
LINK_MASKS = 64
GROUP = 32  # listed cells whose branches lie side by side


class Cut(IntEnum):
    """A cell's code is one byte, whose low six bits say which of its links a wall cuts; 0 is open air."""

    WEST = 1  # along a row
    EAST = 2
    SOUTH = 4  # across rows
    NORTH = 8
    BELOW = 16  # across planes
    ABOVE = 32
    ALL = 63
    LISTED = 64  # the sweep leaves this cell alone: it is among `Setup.wall_cells`, or no sound reaches it


class Wave(IntEnum):
    """A signal's form, as a function of n, the steps since it started, and x = rate·(n − delay)."""

    SINE = 0  # sin 2πx · min(x, 1)
    RICKER = 1  # (1 − 2x²)·exp(−x²)
    GAUSSIAN = 2  # exp(−x²/2)
    TABLE = 3  # table[n], then silence


RUN = struct("Run", cmd_id="u64", end="u64")
# With the fields, all that a kernel needs to resume. It is the kernel's while resident, and the host's otherwise.
LEDGER = struct(
    "Ledger",
    align=16,
    step="u64",
    end="u64",  # the step at which the queue is empty
    paused="u32",
    now="u32",  # `fields[now]` is this step's field, and `fields[now ^ 1]` the one before
    exit="u32",
    first_run="u32",
    run_count="u32",
    runs=f"Run[{MAX_RUNS}]",
)

# A factor that eases from 0 to 1 over the `steps` before step `risen`, and back over those before `fallen`.
FADE = struct("Fade", risen="double", fallen="double", steps="double")
# A source at one place.
VOICE = struct(
    "Voice", align=16, wave="u32", start="u64", rate="double", delay="double", table="float*", length="u64",
    fade="Fade",
)  # fmt: skip
DRIVE = struct("Drive", align=16, gains="float[4]", quad="u32", voice="u32", last="u32")  # of its quad
# The voices, and what each adds to which quad, in order of quad. It is too large for a slot, so it travels
# beside the ring, and one SET_SOURCE is in flight at a time.
WIRING = struct(
    "Wiring",
    voice_count="u32",
    drive_count="u32",
    voices=f"Voice[{MAX_VOICES}]",
    drives=f"Drive[{MAX_VOICES * CORNERS}]",
)

# The host memory that an actor shares with its kernel. It starts with the rings.
MAILBOX = struct("Mailbox", align=64, **protocol.RINGS.declarations, ledger="Ledger", wiring="Wiring")

# A cell's next pressure is centre·u + links·Σ + older·u⁻, where Σ is the sum over its uncut links.
RULE = struct("Rule", align=16, centre="float", links="float", older="float", degree="float")
# A receiver at one place is a weighted sum of cells; `cells` count through the quads of `Setup.heard`.
PICKUP = struct("Pickup", cells="u32[8]", weights="float[8]", count="u32", fade="Fade")

# Each branch of a listed cell has a flow v and a displacement g. With a = flow·v − displacement·g, the cell steps by
# its rule less Σ weight·a. Then, with m = a + pressure·(u⁺ − u⁻), v becomes 2m − v and g becomes g + m.
BRANCH = struct("Branch", align=16, flow="float", displacement="float", pressure="float")
WALL_CELL = struct("WallCell", align=8, quad="u32", kind="u32")  # `kind` is 4·(index of its `WallKind`) + its lane
# What listed cells have in common. Their branches store `storage`·Σ weight·(flow·v² + 2·displacement·g²)/pressure.
WALL_KIND = struct("WallKind", rule="Rule", cuts="u32", storage="float", weights=f"float[{MAX_BRANCHES}]")
# One frequency of a map: at each `every`-th step n, the pressure times exp(−(2πi·turns + decay)·n) is added to `sums`.
# The plane's cell (a, b) is `first` + a·strides[0] + b·strides[1], with `share` of the cell that lies strides[2] on,
# unless the link `cut` between them is.
TONE = struct(
    "Tone", first="u64", strides="u64[3]", counts="u32[2]", share="float", cut="u32", every="u64", turns="double",
    decay="double", sums="float2*",
)  # fmt: skip

SETUP = struct(
    "Setup",
    air="Rule",
    planes="u32",
    rows="u32",
    quads="u32",
    burst="u32",  # the most steps between two looks at the mailbox
    fields="float4*[4]",
    codes="u32*",  # four cells' codes a word
    rules="Rule*",  # by a cell's cut links
    mailbox="Mailbox*",
    wiring="Wiring*",  # the kernel's own copy
    levels="float*",  # [voice][step of the burst]: each voice's signal
    heard="u32*",  # the quads that receivers listen to, in order
    taps="float4*",  # [step of the burst][heard quad]: their pressures
    pickups="Pickup*",  # [receiver][MAX_STOPS]
    samples="float*",  # [step % sample_slots][receiver], in host memory
    workspace="char*",  # the program's own
    wall_cells="WallCell*",  # in the order of memory
    wall_kinds="WallKind*",
    wall_states="float*",  # [group][branch][v, g][cell of the group]
    tones="Tone*",
    branches=f"Branch[{MAX_BRANCHES}]",
    branch_count="u32",
    wall_count="u32",
    tone_count="u32",
    heard_count="u32",
    receivers="u32",
    sample_slots="u32",
    track_energy="u32",
    progress_interval="u64",
    idle_sleep_ns="u64",
    lease_ns="u64",
    parks="u64",  # `Mailbox.parks` at launch
    courant_squared="double",
)

HEADER = protocol.HEADER + header(
    [RUN, LEDGER, FADE, VOICE, DRIVE, WIRING, MAILBOX, RULE, PICKUP, BRANCH, WALL_CELL, WALL_KIND, TONE, SETUP],
    [Cut, Wave],
    {
        "MAX_RUNS": MAX_RUNS,
        "MAX_STEP": MAX_STEP,
        "MAX_VOICES": MAX_VOICES,
        "CORNERS": CORNERS,
        "LINK_MASKS": LINK_MASKS,
        "MAX_STOPS": MAX_STOPS,
        "MAX_BRANCHES": MAX_BRANCHES,
        "GROUP": GROUP,
    },
)
