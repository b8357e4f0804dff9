"""The structs that only the CUDA kernel uses. Those of both backends are in `ringd_kernels.fdtd.structs`."""

from ringd_kernels.fdtd import structs as common
from ringd_kernels.util.structs import header, struct

MAX_PARTIALS = 4096  # partial sums in a measurement of the energy
ROWS = 4  # rows that a thread steps under `streaming`
MAX_PACKETS = 4  # halo packets that a thread sends under `on_chip`
CELLS_PER_PACKET = 3
NO_BRANCHES = 2**31 - 1

MEASUREMENT = struct("Measurement", align=16, energy="double", squares="double")
# The work that the coordinator gives the grid. It may take `steps` from `step` and `fields[now]`, measure the field
# after them, load the source table and start its emitter number `started`, or exit.
ORDER = struct(
    "Order",
    align=16,
    step="u64",
    steps="u32",
    now="u32",
    measure="u32",
    load_sources="u32",
    started="u32",
    exit="u32",
)
WORKSPACE = struct(
    "Workspace",
    align=256,
    arrivals="Counter",
    chunk_counters="Counter[2]",
    order="Order",
    codes_changed="u32",  # set if quads may have gained codes since `walled` last read them
    partials=f"Measurement[{MAX_PARTIALS}]",
)
# The route of one halo packet. `cells` are the cells that it carries, and `ghosts` are those that the packet from the
# same neighbour fills; both are offsets in shared memory. `slot` is the neighbour's slot that receives it. `direction`
# has two bits per axis: 0, 1 or 2 for the previous, same or next tile.
ROUTE = struct("Route", align=16, cells="u16[3]", ghosts="u16[3]", slot="u16", direction="u16")
# A warp's work item under `walled`. `lanes` has a bit for each thread that takes part. If `planes` is not zero, each
# thread steps a column of that many quads, starting at quad `first` plus its lane. Otherwise each steps boundary cell
# number `first` plus its lane. The kernel sets a bit of `coded` for each column that is not all open air.
WORK_ITEM = struct("WorkItem", align=16, first="u32", lanes="u32", planes="u32", coded="u32")
# A cell at a wall in an on-chip tile. `cell` is its offset in shared memory, and `kind` indexes `Setup.wall_kinds`.
# `number` is its place among the boundary cells, or NO_BRANCHES. The kernel fills in the rest.
TILE_WALL = struct("TileWall", align=16, cell="u16", driven="u16", kind="u32", number="u32", carried="float")
TILING = struct(
    "Tiling",
    tile="u32[3]",  # the planes, rows and quads that a tile owns
    tiles="u32[3]",  # the number of tiles along each axis
    rim="u32[3]",  # the overlap that a tile also steps on each side
    halo="u32",  # for `on_chip`, as in `halo_layout.Layout`
    run="u32",
    row_threads="u32",
    pitch="u32",
    sheet="u32",
    volume="u32",
    packets="u32",
    messages="u32",
    routes="Route*",
    slots="uint4*",  # [exchange % 2][block][packet]
    walls="TileWall*",  # for `on_chip` in a room, sorted by tile
    wall_starts="u32*",  # each tile's first wall, and then their count
    wall_states="float4*",  # scratch memory for their branch states during a burst
    io_slots="u32*",  # scratch memory for each `Stack`'s indices of sources and receivers
    spare_quads="u32",  # the shared memory that a block has left for them
    work_items="WorkItem*",  # for `walled`
    work_item_count="u32",
)

HEADER = common.HEADER + header(
    [MEASUREMENT, ORDER, WORKSPACE, ROUTE, WORK_ITEM, TILE_WALL, TILING],
    [],
    {"MAX_PARTIALS": MAX_PARTIALS, "ROWS": ROWS, "MAX_PACKETS": MAX_PACKETS, "NO_BRANCHES": NO_BRANCHES},
)
