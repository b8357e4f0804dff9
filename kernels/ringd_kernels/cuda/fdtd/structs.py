"""The structures that the host shares with the CUDA kernel alone, beside those of `fdtd.structs`."""

from ringd_kernels.fdtd import structs as common
from ringd_kernels.util.structs import header, struct

MAX_SHARES = 4096  # of the grid, for summing its energy
ROWS = 4  # that a thread steps when streaming
LETTERS = 4  # the most that a thread carries on chip
CELLS_PER_LETTER = 3

MEASUREMENT = struct("Measurement", align=16, energy="double", squares="double")
# What the coordinator asks of the grid: `steps` from `step` and `fields[now]`, a measurement after them, new
# wiring whose source number `started` begins now, or the end of the launch.
ORDER = struct(
    "Order",
    align=16,
    step="u64",
    steps="u32",
    now="u32",
    measure="u32",
    rewire="u32",
    started="u32",
    exit="u32",
)
WORKSPACE = struct(
    "Workspace",
    align=256,
    arrivals="Counter",
    tickets="Counter[2]",
    order="Order",
    recoded="u32",  # quads may have gained codes since `walled` last looked
    shares=f"Measurement[{MAX_SHARES}]",
)
# One letter of a tile: the cells that it takes from, and the ghosts that the letter coming the other way fills, as
# offsets in shared memory; the neighbour's box that it goes to; and the way there, in two bits an axis: 0, 1 or 2
# for a tile back, none or one on.
ROUTE = struct("Route", align=16, cells="u16[3]", ghosts="u16[3]", box="u16", heading="u16")
# A warp's work under `walled`, a bit of `lanes` for each thread that has any: the quads from `first` on, each through
# so many `planes`; or, with no planes, the listed cells from number `first` on. The kernel fills in `coded`.
CHORE = struct("WorkItem", align=16, first="u32", lanes="u32", planes="u32", coded="u32")
TILING = struct(
    "Tiling",
    tile="u32[3]",  # the planes, rows and quads that a tile owns
    tiles="u32[3]",  # how many there are along each
    rim="u32[3]",  # how many more it steps on each side
    halo="u32",  # for `on_chip`, as in `routes.Layout`
    run="u32",
    pitch="u32",
    sheet="u32",
    volume="u32",
    letters="u32",
    routes="Route*",
    boxes="uint4*",  # [trade % 2][block][letter]
    chores="WorkItem*",  # for `walled`
    chore_count="u32",
)

HEADER = common.HEADER + header(
    [MEASUREMENT, ORDER, WORKSPACE, ROUTE, CHORE, TILING],
    [],
    {"MAX_SHARES": MAX_SHARES, "ROWS": ROWS, "LETTERS": LETTERS},
)
