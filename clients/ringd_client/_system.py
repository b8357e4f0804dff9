"""Operations on the daemon itself: its health, version, limits and devices."""

from ._call import Call, as_model
from ._operation import operation
from .models import DeviceInfo, Health, Info, Items


class SystemOperations:
    @operation
    def health(self) -> Call[Health]:
        """Check that every device has responded recently. Raises `Unavailable` with the cause if one has not."""
        return Call("GET", "/health/ready", as_model(Health), repeat="never")

    @operation
    def info(self) -> Call[Info]:
        """Get the daemon's version and limits."""
        return Call("GET", "/v1/info", as_model(Info))

    @operation
    def devices(self) -> Call[list[DeviceInfo]]:
        """List the devices that the daemon owns."""
        return Call("GET", "/v1/devices", lambda response: response.model(Items[DeviceInfo]).items)
