"""Routes about the daemon itself: health, version, limits and devices."""

from ringd_client.models import DeviceInfo, Health, Info, Items

from .. import __version__, limits
from ..devices import describe
from ..errors import Unavailable
from .routing import TheRegistry, new_router

router = new_router("", "system")


@router.get("/health/live")
async def live() -> Health:
    """The event loop answers."""
    return Health(status="live")


@router.get("/health/ready")
async def ready(registry: TheRegistry) -> Health:
    """Every device has answered lately."""
    troubles = [f"device {device.id}: {device.trouble}" for device in registry.devices if device.trouble]
    if troubles:
        raise Unavailable("; ".join(troubles), "not_ready")
    return Health(status="ready")


@router.get("/v1/info")
async def info() -> Info:
    return Info(version=__version__, limits=limits.PUBLISHED)


@router.get("/v1/devices", response_model_exclude_none=True)
async def list_devices(registry: TheRegistry) -> Items[DeviceInfo]:
    return Items[DeviceInfo](items=[describe(device) for device in registry.devices])
