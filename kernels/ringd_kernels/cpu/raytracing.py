"""Traces rays with Numba, in double precision. `cuda/raytracing/` does the same, with the same random numbers."""

import math
import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.raytracing.directions import ARRIVAL_SIDE, DEPARTURE_SIDE, cell_of
from ringd_kernels.raytracing.image_tree import DIRECT, slot_of
from ringd_kernels.raytracing.mesh import MISS, Mesh, first_surface, new_stack, rebound, sees
from ringd_kernels.raytracing.plan import (
    CENTRE,
    CLEAR,
    DIRECTIONAL,
    FIRST_BIN,
    HIT_SHARDS,
    LOST_SCALE,
    MAX_GROUP,
    MIN_STEP,
    SILENCE,
    BandGroups,
    RayPlan,
    Tally,
    group_bands,
)
from ringd_kernels.raytracing.request import TraceRequest
from ringd_kernels.raytracing.threads import over_spans
from ringd_kernels.raytracing.tracer import PURPOSE, Tracer
from ringd_kernels.raytracing.vectors import (
    Vector,
    as_vector,
    dot,
    emitted,
    fraction,
    hot,
    inlined,
    lambert,
    length,
    minus,
    mirrored,
    mix,
    moved,
    scaled,
    vector,
)
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.arrays import Float64Array, Int32Array, Int64Array
from ringd_kernels.util.atomics import add

SLICE_SECONDS = 0.05
_SCATTERED = np.uint64(0)  # in place of a sequence's key, once no image source can carry the path


class CpuTracer(Tracer):
    def memory_bytes(self, request: TraceRequest) -> int:
        return Tally.nbytes(request, group_bands(request.scene, request.directivity))

    def open_batch(self, plan: RayPlan, tally: Tally, started: int) -> "CpuRayBatch":
        return CpuRayBatch(self._device, self.cores, plan, tally, started)

    def _segment_rate(self, triangles: int, receivers: int) -> float:
        return self.cores / (25e-9 + 2e-9 * receivers + 25e-9 * math.log2(1 + triangles))


class CpuRayBatch:
    def __init__(self, device: Device, cores: int, plan: RayPlan, tally: Tally, started: int) -> None:
        self._device, self._cores, self._items, self._tally, self.started = device, cores, plan.items, tally, started
        request = plan.request
        self._job = _Job(
            mesh=request.scene.mesh,
            box=request.scene.box_size,
            groups=plan.groups,
            source=as_vector(plan.source),
            receivers=plan.receivers,
            image_keys=plan.image_keys,
            image_order=int(request.image_order),
            rays=int(request.rays),
            key=plan.key,
            radius=plan.radius,
            reach=plan.reach,
            bin_metres=plan.bin_metres,
            scale=plan.scale,
            axes=plan.axes,
            frames=plan.frames,
            frame_scale=plan.frame_scale,
        )
        self._slice_items = 16 * cores
        self._reserved = sum(sums.nbytes for sums in tally)
        device.reserve(self._reserved, PURPOSE)

    @property
    def done(self) -> bool:
        return self.started == self._items

    def advance(self) -> None:
        count, began = min(self._slice_items, self._items - self.started), time.monotonic()

        def trace(span: slice) -> None:
            _trace(self._job, self._tally, span.start, span.stop, np.empty(MAX_GROUP), new_stack())

        over_spans(trace, slice(self.started, self.started + count), self._cores)
        self.started += count
        growth = min(SLICE_SECONDS / (time.monotonic() - began), 8)
        # The first rays of the next group of bands may live much longer, so a slice ends with its group.
        left_in_group = -self.started % self._job.rays or 16 * self._cores
        self._slice_items = min(max(int(count * growth), self._cores), left_in_group)

    def tally(self) -> Tally:
        return self._tally

    def close(self) -> None:
        self._device.release(self._reserved)


class _Job(NamedTuple):
    """A `RayPlan` in a form that Numba takes."""

    mesh: Mesh
    box: Vector  # zeros for a mesh
    groups: BandGroups
    source: Vector
    receivers: Float64Array
    image_keys: NDArray[np.uint64]
    image_order: int
    rays: int
    key: np.uint64
    radius: float
    reach: float
    bin_metres: float
    scale: float
    axes: Float64Array
    frames: NDArray[np.uint8]
    frame_scale: float


class _Segment(NamedTuple):
    """The straight part of a ray between two reflections."""

    ray: int
    origin: Vector
    direction: Vector
    distance: float
    travelled: float  # metres before it
    sequence: Any  # the key of the planes that it was mirrored in, or `_SCATTERED`
    bits: Any  # its random bits


@hot
def _trace(job: _Job, tally: Tally, start: int, stop: int, energy: Float64Array, stack: Int32Array) -> None:
    segments = 0
    for item in range(start, stop):
        group = item // job.rays
        columns = job.groups.starts[group + 1] - job.groups.starts[group]
        segments += _trace_ray(job, tally, group, item % job.rays, energy[:columns], stack)
    _add(tally.counts, 0, segments)


@inlined
def _trace_ray(job: _Job, tally: Tally, group: int, ray: int, energy: Float64Array, stack: Int32Array) -> int:
    """Trace one ray to its end, and return the number of its segments."""
    first_column, epsilon = job.groups.starts[group], 0.0 if job.box[0] else job.mesh.epsilon
    origin, direction, travelled, sequence, bounce = job.source, emitted(job.key, ray), 0.0, DIRECT, 0
    _emit(job, first_column, direction, energy)
    while True:
        distance, normal, material, plane = first_surface(job.mesh, job.box, origin, direction, stack)
        bits = mix(job.key, ray << 32 | bounce)
        segment = _Segment(ray, origin, direction, distance, travelled, sequence, bits)
        _listen(job, tally, group, segment, energy, stack)
        travelled, bounce = travelled + max(distance, MIN_STEP), bounce + 1
        if material == MISS:
            _add(tally.counts, 1, 1)
            for column in range(len(energy)):
                _add(tally.lost_energy, first_column + column, int(energy[column] * LOST_SCALE))
            return bounce

        # The reflection: the wall absorbs its share, and then either scatters the ray or mirrors it.
        loudest = 0.0
        for column in range(len(energy)):
            energy[column] *= job.groups.reflectance[material, first_column + column]
            loudest = max(loudest, energy[column])
        if loudest < SILENCE or travelled >= job.reach:
            return bounce
        scatters = fraction(bits, 0) < job.groups.scattering[group, material]
        origin = rebound(origin, direction, distance, normal, epsilon)
        direction = lambert(normal, bits) if scatters else mirrored(direction, normal)
        specular = sequence != _SCATTERED and not scatters and bounce <= job.image_order
        sequence = mix(sequence, plane) if specular else _SCATTERED


@inlined
def _emit(job: _Job, first_column: int, direction: Vector, energy: Float64Array) -> None:
    """Give a ray the energy that the source sends its way."""
    axes, emission, cell = job.axes, job.groups.emission, -1
    if len(emission):
        local = dot(vector(axes[0]), direction), dot(vector(axes[1]), direction), dot(vector(axes[2]), direction)
        cell = cell_of(local, DEPARTURE_SIDE)
    for column in range(len(energy)):
        energy[column] = 1 if cell < 0 else emission[cell, first_column + column]


@inlined
def _listen(job: _Job, tally: Tally, group: int, segment: _Segment, energy: Float64Array, stack: Int32Array) -> None:
    """Add a segment's energy to each receiver whose sphere it crosses."""
    for receiver in range(len(job.receivers)):
        row = job.receivers[receiver]
        offset = minus(vector(row, CENTRE), segment.origin)
        along = dot(offset, segment.direction)
        miss_squared = dot(offset, offset) - along * along
        if miss_squared >= job.radius**2:
            continue
        half = math.sqrt(job.radius**2 - miss_squared)
        enters = max(along - half, 0.0)
        chord = min(along + half, segment.distance) - enters
        if chord <= 0:
            continue

        # One random point of the chord decides whether the receiver sees it.
        bits = mix(segment.bits, 0)
        point = moved(segment.origin, segment.direction, enters + chord * fraction(bits, 0))
        centre = vector(row, CENTRE)
        if length(minus(point, centre)) > row[CLEAR] and not job.box[0] and not sees(job.mesh, centre, point, stack):
            continue
        _add(tally.hits[segment.ray % HIT_SHARDS, group], receiver, 1)
        sequence = segment.sequence
        if sequence != _SCATTERED and (job.box[0] or job.image_keys[slot_of(job.image_keys, sequence)]):
            continue

        # The time is that of a spherical wave at the centre, which is exact for a specular path.
        metres = math.sqrt((segment.travelled + along) ** 2 + max(miss_squared, 0.0))
        time_bin = int(max(metres / job.bin_metres, row[FIRST_BIN]))
        if time_bin >= tally.energy.shape[1]:
            continue
        first, number, rounding = job.groups.starts[group], int(row[DIRECTIONAL]), fraction(bits, 1)
        _deposit(tally.energy[receiver, time_bin, first:], energy, chord, job.scale, rounding)
        if number >= 0:
            frame, cell = job.frames[number, time_bin], cell_of(scaled(segment.direction, -1.0), ARRIVAL_SIDE)
            _deposit(tally.arrivals[number, frame, cell, first:], energy, chord, job.frame_scale, rounding)


@inlined
def _deposit(sums: Int64Array, energy: Float64Array, chord: float, scale: float, rounding: float) -> None:
    for column in range(len(energy)):  # random rounding keeps the faintest rays unbiased
        _add(sums, column, int(energy[column] * chord * scale + rounding))


@inlined
def _add(sums: Int64Array, index: int, amount: int) -> None:
    add(sums.ctypes.data + np.uint64(8 * index), amount)
