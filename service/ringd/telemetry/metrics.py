"""The Prometheus metrics of `/metrics`. No label takes its value from a request, so the series are bounded."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import Scope

from ringd import __version__
from ringd.devices import Devices

_SECONDS = 1e-4, 2.5e-4, 1e-3, 2.5e-3, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "WS"}

prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
_REQUESTS = prometheus.Counter("ringd_requests", "Requests that have ended.", ["method", "route", "status"])
_DURATIONS = prometheus.Histogram(
    "ringd_request_duration_seconds",
    "Time from a request's headers to the end of its response.",
    ["method", "route"],
    buckets=_SECONDS,
)
_OPEN = prometheus.Gauge("ringd_requests_in_progress", "Open requests and WebSockets.", ["protocol"])
QUEUE_WAITS = prometheus.Histogram(
    "ringd_queue_wait_seconds", "How long work waited in a queue.", ["queue", "device"], buckets=_SECONDS
)
CHECKPOINTS = prometheus.Counter("ringd_checkpoints", "Checkpoints that have ended.", ["outcome"])
CHECKPOINT_SECONDS = prometheus.Counter(
    "ringd_checkpoint_seconds", "Time for checkpoints, with the kernel parked or beside it.", ["part"]
)


class Requests:
    """Counts and times requests, as an `Observer` of the access log."""

    def __init__(self) -> None:
        self._open = {protocol: _OPEN.labels(protocol) for protocol in ("http", "websocket")}

    def began(self, scope: Scope) -> None:
        self._open[scope["type"]].inc()

    def ended(self, scope: Scope, status: int, seconds: float) -> None:
        self._open[scope["type"]].dec()
        method, route = scope.get("method", "WS"), getattr(scope.get("route"), "path", "other")
        count, durations = _series(method if method in _METHODS else "other", route, status)
        count.inc()
        durations.observe(seconds)


@cache
def _series(method: str, route: str, status: int) -> tuple[prometheus.Counter, prometheus.Histogram]:
    return _REQUESTS.labels(method, route, status), _DURATIONS.labels(method, route)


@dataclass(eq=False)
class Readings(Collector):
    """Collects the server's own counters at each scrape."""

    devices: Devices
    restarts: Mapping[str, int]  # by cause
    states: Callable[[], Mapping[str, int]]  # how many simulations are in each
    batch_bytes: Callable[[], int]
    disk_bytes: Callable[[], int]

    def publish(self) -> None:
        """Add these readings to `/metrics`. A process may do so once."""
        for device in self.devices:
            device.on_job = QUEUE_WAITS.labels("device", device.id).observe
        prometheus.REGISTRY.register(self)

    def collect(self) -> Iterator[Metric]:
        counter, gauge = CounterMetricFamily, GaugeMetricFamily
        yield _family(gauge, "build_info", "The release.", "version", {__version__: 1})
        yield _family(counter, "restarts", "Servers that the supervisor has replaced.", "cause", self.restarts)
        yield _family(gauge, "simulations", "Simulations.", "state", self.states())
        yield gauge("ringd_batch_memory_bytes", "Host memory of batches and shared buffers.", self.batch_bytes())
        yield gauge("ringd_disk_bytes", "The size of the data directory.", self.disk_bytes())
        for kind, name, about, read in (
            (counter, "cell_updates", "Cells times steps.", lambda it: it.counters.cell_updates),
            (counter, "parks", "Times that a kernel left the device.", lambda it: it.counters.parks),
            (counter, "lease_expiries", "Parks for a stalled device thread.", lambda it: it.counters.lease_expiries),
            (gauge, "device_ready", "Whether it responded recently.", lambda it: not it.problem),
            (gauge, "device_queued_jobs", "Jobs waiting for the device's thread.", lambda it: it.queued_jobs),
            (
                gauge,
                "device_memory_total_bytes",
                "The device's memory.",
                lambda it: it.backend.description.memory_total,
            ),
            (gauge, "device_memory_used_bytes", "Memory held by the daemon's work.", lambda it: it.load[1]),
            (gauge, "device_memory_free_bytes", "Memory available to new work.", lambda it: it.memory_free),
        ):
            yield _family(kind, name, about, "device", {device.id: read(device) for device in self.devices})


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily], name: str, about: str, label: str, values: Mapping[Any, float]
) -> Metric:
    family = kind(f"ringd_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
