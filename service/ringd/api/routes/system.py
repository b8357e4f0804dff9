"""Routes about the daemon itself: health, metrics, version, limits and devices."""

from fastapi import Request
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest

from ringd import __version__
from ringd.devices import describe
from ringd.errors import Unavailable
from ringd_client.models import DeviceInfo, Health, Info, Items

from ..paging import PageDep
from ..routing import StateDep, new_router
from ..state import state_of

router = new_router("", "system")


@router.head("/health/live", include_in_schema=False)  # as `wget --spider` and many monitors ask
@router.get("/health/live")
async def live() -> Health:
    """Check that the daemon is serving, or that its supervisor is starting a server."""
    return Health(status="live")


@router.head("/health/ready", include_in_schema=False)
@router.get("/health/ready")
async def ready(state: StateDep) -> Health:
    """Check that every device has responded recently."""
    problems = [f"device {device.id}: {device.problem}" for device in state.devices if device.problem]
    if problems:
        raise Unavailable("; ".join(problems), "not_ready")
    return Health(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics() -> PlainTextResponse:
    """Get the metrics, in Prometheus's text format."""
    return PlainTextResponse(generate_latest(), media_type="text/plain; version=0.0.4")


@router.get("/v1/info")
async def info(request: Request) -> Info:
    """Get the daemon's version and limits."""
    return Info(version=__version__, limits=state_of(request).limits.published())


@router.get("/v1/devices", response_model_exclude_none=True)
async def list_devices(state: StateDep, page: PageDep) -> Items[DeviceInfo]:
    """List the devices that the daemon owns."""
    return Items[DeviceInfo](items=[describe(device) for device in page.of(state.devices, "device")])
