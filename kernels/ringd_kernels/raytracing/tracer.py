"""The geometric solver of one device. Each backend supplies the rays, and everything else here is common to both."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.errors import BadInput
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.arrays import Float32Array, Float64Array, Int64Array
from ringd_kernels.util.intmath import spans

from .directions import RayDirections
from .image_tree import ImageTree, grow_tree, mesh_images, proposal_directions, propose
from .images import Images, arrivals, box_images
from .placement import Sphere, settle, sphere_around
from .plan import LOST_SCALE, RayPlan, Tally, group_bands, segments_per_ray
from .request import BIN_SECONDS, TraceRequest, receiver_radius
from .threads import in_parallel, over_spans

Saved = Mapping[str, NDArray[Any]]

PURPOSE = "tracing these rays"  # the subject of an error about memory
_RAYS_SHARE = 0.95  # of the progress; the rest is for the images
_PROPOSED_SEGMENTS, _PLACED_RECEIVERS = 50_000, 16  # for each core in one slice


@dataclass(frozen=True, eq=False)
class Traced:
    """What the receivers hear, in lossless air. The images and the rays carry different paths, so they add up."""

    energy: Float32Array  # (receivers, bands, bins): the rays' energy, where the free field at 1 m is 1
    images: list[Images]  # for each receiver
    hits: Int64Array  # (receivers,): the fewest crossings of its sphere in any band, on the images' paths too
    lost_share: float  # of the rays, which left the scene
    lost_energy: float  # the share of the emitted energy that they took, in the band where it is largest
    segments: int
    directions: dict[int, RayDirections]  # for each of the request's `directional` receivers
    bin_seconds: float = BIN_SECONDS


class RayBatch(Protocol):
    """A plan's rays on one device. One thread at a time may use it."""

    @property
    def started(self) -> int:
        """The number of the plan's items that have been started, which they are in order."""

    @property
    def done(self) -> bool: ...

    def advance(self) -> None:
        """Trace for one short slice of time."""

    def tally(self) -> Tally:
        """Finish the items that have been started, and return the sums."""

    def close(self) -> None: ...


class Tracer(ABC):
    def __init__(self, device: Device, cores: int) -> None:
        self._device = device
        self.cores = cores  # of the host, which finds the images

    def start(self, request: TraceRequest, saved: Saved | None = None) -> "Tracing":
        """Begin a request, or resume it from what `Tracing.save` returned. This does no work yet.

        It raises `TooLarge` or `OutOfMemory` if the device has no room, and so may the `advance` that takes the memory.
        """
        self._device.require_capacity(self.memory_bytes(request), PURPOSE)
        return Tracing(self, request, saved)

    def seconds(self, request: TraceRequest) -> float:
        """Estimate the time that a request takes on an idle device, to within a factor of about three."""
        scene = request.scene
        if scene.is_free_field:
            return 0.0
        segments = request.rays * segments_per_ray(scene, request.volume, request.reach)
        triangles = 0 if scene.box is not None else len(scene.triangles)
        rate = self._segment_rate(triangles, len(request.receivers))
        return float(segments / rate + 0.02 + 2e-6 * triangles)

    @abstractmethod
    def memory_bytes(self, request: TraceRequest) -> int:
        """Return the device memory that a request takes, at most. It does not depend on the number of rays."""

    @abstractmethod
    def open_batch(self, plan: RayPlan, tally: Tally, started: int) -> RayBatch:
        """Take the memory for a plan's rays, of which `tally` already holds the first `started` items."""

    @abstractmethod
    def _segment_rate(self, triangles: int, receivers: int) -> float:
        """Return roughly how many segments the device traces in a second. A box has no triangles."""


class Tracing:
    """One request in progress. Call `advance` from a worker thread until it is `done`, and always `close` it.

    Only the rays' sums are saved. The set-up and the images are quick, and come out the same every time.
    """

    def __init__(self, tracer: Tracer, request: TraceRequest, saved: Saved | None) -> None:
        self._tracer, self._request = tracer, request
        self._groups = group_bands(request.scene, request.directivity)
        self._items = len(self._groups.scattering) * request.rays
        self._tally, self._started = Tally.zeros(request, self._groups), 0
        if saved:
            shapes = Tally.shapes(request, self._groups)
            saved = saved if request.directional else {**saved, "arrivals": self._tally.arrivals}
            self._tally = Tally(*(np.array(saved[name], np.int64) for name in Tally._fields))
            self._started = int(saved["started"].item())
            if [sums.shape for sums in self._tally] != shapes or not 0 <= self._started <= self._items:
                raise BadInput("the saved rays belong to another request")
        self._batch: RayBatch | None = None
        self._stopped = False  # by an error or by `close`, so that the sums may be incomplete
        self._images: list[Images] = []
        self._result: Traced | None = None
        self._slices = self._run()

    @property
    def done(self) -> bool:
        return self._result is not None

    @property
    def progress(self) -> float:
        """From 0 to 1. Any thread may read it."""
        images = len(self._images) / (len(self._request.receivers) + 1)
        return 1.0 if self.done else _RAYS_SHARE * self._started / self._items + (1 - _RAYS_SHARE) * images

    def advance(self) -> None:
        """Do one short slice of the work."""
        self._require_intact()
        self._stopped = True
        next(self._slices, None)
        self._stopped = False

    def save(self) -> dict[str, NDArray[Any]]:
        """Return a copy of the state, from which `Tracer.start` resumes to the same result."""
        self._require_intact()
        if self._batch:
            self._tally = self._batch.tally()
        saved = {name: sums.copy() for name, sums in self._tally._asdict().items()}
        if not self._request.directional:
            del saved["arrivals"]
        return saved | {"started": np.array(self._started)}

    def result(self) -> Traced:
        if self._result is None:
            raise RuntimeError("this tracing is not done")
        return self._result

    def close(self) -> None:
        """Free the device's memory. A finished result stays readable."""
        self._stopped = True
        self._slices.close()

    def _require_intact(self) -> None:
        if self._stopped and not self.done:
            raise RuntimeError("this tracing has failed or been closed")

    def _run(self) -> Generator[None, None, None]:
        """Do the whole request, and yield after each slice."""
        request, scene, cores = self._request, self._request.scene, self._tracer.cores
        source, receivers = np.subtract(request.source, scene.origin), request.receivers - scene.origin
        settled = settle(scene, source)
        spheres: list[Sphere] = []
        for span in spans(len(receivers), _PLACED_RECEIVERS * cores):
            spheres += in_parallel(lambda point: self._sphere(point, settled), receivers[span], cores)
            yield
        tree = None if scene.box is not None else (yield from self._find_sequences(settled))
        plan = RayPlan(request, self._groups, settled, spheres, tree.keys if tree else np.zeros(1, np.uint64))
        yield from self._trace(plan)

        def images_of(index: int) -> Images:
            receiver, departing = receivers[index], request.directivity is not None
            if tree:
                paths = mesh_images(scene, tree, source, receiver, spheres[index].centre, departing)
            else:
                paths = box_images(scene, source, receiver, request.image_order, request.reach, departing)
            return arrivals(paths, request.seconds, request.sound_speed)

        for span in spans(len(receivers), cores):
            self._images += in_parallel(images_of, range(len(receivers))[span], cores)
            yield
        segments, lost = map(int, self._tally.counts)
        energy, hits = plan.energy(self._tally), self._tally.hits.sum(axis=0).min(axis=0)
        lost_energy, directions = plan.lost_energy(self._tally), plan.directions(self._tally)
        self._result = Traced(energy, self._images, hits, lost / self._items, lost_energy, segments, directions)

    def _sphere(self, receiver: Float64Array, source: Float64Array) -> Sphere:
        scene = self._request.scene
        return sphere_around(scene, settle(scene, receiver, source), receiver_radius(self._request.volume))

    def _find_sequences(self, source: Float64Array) -> Generator[None, None, ImageTree]:
        mesh, order, cores = self._request.scene.mesh, self._request.image_order, self._tracer.cores
        directions = proposal_directions(mesh, source) if order and len(mesh.triangles) else np.empty((0, 3))
        sequences = np.empty((len(directions), order), np.int32)

        def follow(rays: slice) -> None:
            propose(mesh, source, directions[rays], sequences[rays])

        for batch in spans(len(directions), _PROPOSED_SEGMENTS * cores // max(order, 1)):
            over_spans(follow, batch, cores)
            yield
        return grow_tree(mesh, source, sequences)

    def _trace(self, plan: RayPlan) -> Iterator[None]:
        if not len(plan.request.scene.mesh.triangles) and plan.request.scene.box is None:
            self._tally.counts[1], self._tally.lost_energy[:] = self._items, LOST_SCALE * plan.request.rays
            self._started = self._items
            return
        self._batch = batch = self._tracer.open_batch(plan, self._tally, self._started)
        try:
            while not batch.done:
                yield
                batch.advance()
                self._started = batch.started
            self._tally = batch.tally()
        finally:
            self._batch = None
            batch.close()
