"""The tracing kernel's builds, and the layouts that it shares with the host."""

from ringd_kernels.raytracing.bvh import MAX_DEPTH
from ringd_kernels.raytracing.directions import ARRIVAL_SIDE, DEPARTURE_SIDE
from ringd_kernels.raytracing.image_tree import DIRECT
from ringd_kernels.raytracing.mesh import MIN_SLOPE
from ringd_kernels.raytracing.plan import HIT_SHARDS, LOST_SCALE, MIN_STEP, SILENCE
from ringd_kernels.util.structs import header, struct

from ..compiler import Build
from .tables import ROOT, WIDTH

THREADS, BLOCKS_PER_SM = 128, 7  # which allows 72 registers; with 64 the kernel spills
SLOT_BYTES = 64  # of a ray that waits for the next launch, without its energy

PROGRESS = struct("Progress", taken="u64", unfinished="u64")  # of one launch
JOB = struct(
    "Job",
    # The mesh, as `MeshTables` has it, or the box.
    nodes="const uint4*",
    triangles="const float4*",
    surfaces="const uint4*",
    grid_size="float",
    reference_mask="u32",
    diameter="float",  # no hit is further away
    distance_scale="float",  # a little less than 1 / diameter
    epsilon="float",
    box="float[3]",
    # The materials.
    reflectance="const float4*",  # (groups, materials, quads)
    scattering="const float*",  # (groups, materials)
    group_starts="const u32*",
    groups="u32",
    materials="u32",
    quads="u32",  # vectors of four bands that a ray carries
    columns="u32",
    # The rays, as `RayPlan` has them.
    key="u64",
    source="float[3]",
    rays="u32",
    reach="float",
    image_order="u32",
    image_keys="const u64*",
    image_mask="u32",
    # The receivers.
    receivers="u32",
    spheres="const float4*",
    first_bins="const u32*",
    radius_squared="float",
    bins_per_metre="float",
    bins="u32",
    scale="float",
    # The `Tally`.
    energy="u64*",
    hits="u64*",
    lost_energy="u64*",
    counts="u64*",
    # What one launch leaves for the next, and for the host.
    slots="void*",
    slot_energies="float4*",
    progress="Progress*",
    # Directions, which only a build with `DIRECTIONS` reads.
    emission="const float4*",  # (cells, groups, quads), or null for an omnidirectional source
    axes="float[9]",
    directional="const int*",  # each receiver's number among the directional ones, or -1
    frames="const u32*",  # (directional receivers, bins)
    frame_count="u32",
    frame_scale="float",
    arrivals="u64*",
)


def build(*, box: bool, directions: bool = False) -> Build:
    constants = {
        "THREADS": THREADS,
        "BLOCKS_PER_SM": BLOCKS_PER_SM,
        "SLOT_BYTES": SLOT_BYTES,
        "STACK_SIZE": (WIDTH - 1) * MAX_DEPTH + 1,
        "ROOT": ROOT,
        "DIRECT": int(DIRECT),
        "HIT_SHARDS": HIT_SHARDS,
        "ARRIVAL_SIDE": ARRIVAL_SIDE,
        "DEPARTURE_SIDE": DEPARTURE_SIDE,
    }
    floats = {"SILENCE": SILENCE, "MIN_STEP": MIN_STEP, "MIN_SLOPE": MIN_SLOPE, "LOST_SCALE": LOST_SCALE}
    macros: tuple[tuple[str, int | str], ...] = (
        ("BOX", int(box)),
        ("DIRECTIONS", int(directions)),
        *((name, f"{value!r}f") for name, value in floats.items()),
    )
    return Build(
        "raytracing/trace.cu", macros, header([PROGRESS, JOB], [], constants), ("-std=c++17", "--use_fast_math")
    )
