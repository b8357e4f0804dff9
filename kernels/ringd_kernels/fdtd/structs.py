"""The tables that the host shares with the FDTD kernels, declared once for NumPy, Numba and CUDA."""

from enum import IntEnum

from ringd_kernels.mailbox import protocol
from ringd_kernels.util.structs import header, struct

from .limits import MAX_BRANCHES, MAX_RESONATORS, MAX_RUNS, MAX_SOURCES, MAX_STEP, MAX_WEIGHTS

MAX_WAYPOINTS = 3  # the points that a moving source or receiver can occupy at once
MAX_EMITTERS = MAX_SOURCES * MAX_WAYPOINTS
MAX_INJECTIONS = 1 << 14  # `on_chip` keeps an injection's index in 14 bits
MAX_RECORDED = 1 << 18  # and a recorded quad's in 18
CORNERS = 8  # the cells that an INJECT_IMPULSE reaches
LINK_MASKS = 64
GROUP = 32  # boundary cells whose branch states are interleaved in memory


class Cut(IntEnum):
    """The bits of a cell's one-byte code. It is 0 in open air. On the cubic grid, the low six name the cut links."""

    WEST = 1  # along a row
    EAST = 2
    SOUTH = 4  # across rows
    NORTH = 8
    BELOW = 16  # across planes
    ABOVE = 32
    ALL = 63
    BOUNDARY = 64  # the sweep skips this cell: it is in `Setup.wall_cells`, or no sound reaches it


class Wave(IntEnum):
    """The shape of a signal, in terms of n, the steps since it started, and x = rate·(n − delay).

    Snapshots store these members by name.
    """

    SINE = 0  # sin 2πx · min(x, 1)
    RICKER = 1  # (1 − 2x²)·exp(−x²)
    GAUSSIAN = 2  # exp(−x²/2)
    TABLE = 3  # table[n], then silence


RUN = struct("Run", cmd_id="u64", end="u64")
# With the fields, this is all that a kernel needs to resume. The kernel owns it while it is resident, and the host owns
# it otherwise.
RUN_STATE = struct(
    "RunState",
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

# A gain that rises from 0 to 1 over the `steps` before step `risen`, and falls back over those before `fallen`.
FADE = struct("Fade", risen="double", fallen="double", steps="double")
# An emitter is one row of a source at one of its waypoints. If it has a `fir`, it plays its signal through that filter.
EMITTER = struct(
    "Emitter", align=16, wave="u32", start="u64", rate="double", delay="double", table="float*", length="u64",
    fade="Fade", fir="float*", fir_length="u32",
)  # fmt: skip
# What an emitter adds to one quad, as a gain for each cell. `last` marks the quad's last injection.
INJECTION = struct("Injection", align=16, gains="float[4]", quad="u32", emitter="u32", last="u32")
# The emitters, and their injections sorted by quad. The table is too large for a slot, so the host stages it in the
# mailbox. Only one command that loads it is in flight at a time.
SOURCE_TABLE = struct(
    "SourceTable",
    emitter_count="u32",
    injection_count="u32",
    emitters=f"Emitter[{MAX_EMITTERS}]",
    injections=f"Injection[{MAX_INJECTIONS}]",
)

# The host memory that an actor shares with its kernel. It starts with the rings.
MAILBOX = struct("Mailbox", align=64, **protocol.RINGS.declarations, run_state="RunState", source_table="SourceTable")

# A cell's next pressure is centre·u + links·Σ + older·u⁻, where Σ is the sum over its uncut links.
RULE = struct("Rule", align=16, centre="float", links="float", older="float", degree="float")
TERM = struct("Term", align=8, cell="u32", weight="float")  # `cell` counts the cells of the quads in `Setup.recorded`
# One row of a receiver at one of its waypoints is the sum of some consecutive `Setup.terms`.
RECEIVER_TAP = struct("ReceiverTap", first="u32", count="u32", fade="Fade")

# Each branch of a boundary cell has a flow v and a displacement g. With a = flow·v − displacement·g, the cell's next
# pressure is that of its rule minus Σ weight·a. Then, with m = a + pressure·(u⁺ − u⁻), v becomes 2m − v and g becomes g
# + m.
# The head of a chain is followed by its `tanks`. Its a is less by 2·pressure·Σ of their a, and they are stepped with
# its 2m in place of u⁺ − u⁻. `weight` indexes `WallKind.weights`, and is the same for all the parts of a network.
BRANCH = struct("Branch", align=16, flow="float", displacement="float", pressure="float", weight="u16", tanks="u16")
WALL_CELL = struct("WallCell", align=8, quad="u32", kind="u32")  # `kind` is 4·(index of its `WallKind`) + its lane
# The coefficients that boundary cells with the same walls share. Their branches store the energy `storage`·Σ
# weight·(flow·v² + 2·displacement·g²)/pressure.
# On the cubic grid, `cuts` names their cut links. On the FCC grid, `couplings` has the weight of each link in Σ, and
# `odd` is the parity of their row. A GPU reads the two arrays 16 bytes at a time, so they come first.
WALL_KIND = struct(
    "WallKind", rule="Rule", couplings="float[12]", weights=f"float[{MAX_WEIGHTS}]", cuts="u32", odd="u32",
    storage="float",
)  # fmt: skip
# One frequency bin of a DFT monitor. At each `every`-th step n, the pressure times exp(−(2πi·cycles + decay)·n) is
# added to `sums`. The plane's cell (a, b) is `first` + a·strides[0] + b·strides[1]. Its pressure is interpolated by
# `share` towards the cell strides[2] further on. If the link `cut` between the two is cut, the nearer cell is used.
DFT_BIN = struct(
    "DftBin", first="u64", strides="u64[3]", counts="u32[2]", share="float", cut="u32", every="u64", cycles="double",
    decay="double", sums="float2*",
)  # fmt: skip

SETUP = struct(
    "Setup",
    air="Rule",
    is_cubic="u32",
    planes="u32",
    rows="u32",
    quads="u32",
    burst="u32",  # the most steps between two reads of the mailbox
    fields="float4*[4]",
    codes="u32*",  # each word holds the codes of four cells
    rules="Rule*",  # indexed by a cell's cut links
    mailbox="Mailbox*",
    source_table="SourceTable*",  # the kernel's own copy
    levels="float*",  # [emitter][step of the burst]: each emitter's signal
    recorded="u32*",  # the quads that receivers read, in ascending order
    recordings="float4*",  # [step of the burst][recorded quad]: their pressures
    taps="ReceiverTap*",  # [row][MAX_WAYPOINTS]
    terms="Term*",
    samples="float*",  # [step % sample_slots][row], in host memory
    workspace="char*",  # private to the backend's program
    wall_cells="WallCell*",  # in memory order
    wall_kinds="WallKind*",
    wall_states="float*",  # [group][branch][v, g][cell of the group]
    dft_bins="DftBin*",
    branch_count="u32",  # of the shared branches
    resonator_count="u32",  # of those and the chains' parts, which follow them
    wall_count="u32",
    dft_bin_count="u32",
    recorded_count="u32",
    receivers="u32",  # their rows
    sample_slots="u32",
    track_energy="u32",
    progress_interval="u64",
    idle_sleep_ns="u64",
    lease_ns="u64",
    parks="u64",  # `Mailbox.parks` at launch
    courant_squared="double",
    branches=f"Branch[{MAX_RESONATORS}]",
)

HEADER = protocol.HEADER + header(
    [
        *(RUN, RUN_STATE, FADE, EMITTER, INJECTION, SOURCE_TABLE, MAILBOX),
        *(RULE, TERM, RECEIVER_TAP, BRANCH, WALL_CELL, WALL_KIND, DFT_BIN, SETUP),
    ],
    [Cut, Wave],
    {
        "MAX_RUNS": MAX_RUNS,
        "MAX_STEP": MAX_STEP,
        "MAX_EMITTERS": MAX_EMITTERS,
        "CORNERS": CORNERS,
        "LINK_MASKS": LINK_MASKS,
        "MAX_WAYPOINTS": MAX_WAYPOINTS,
        "MAX_BRANCHES": MAX_BRANCHES,
        "GROUP": GROUP,
    },
)
