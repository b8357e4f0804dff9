"""The daemon itself: its health, its release and its devices."""

from ._call import Call, as_model
from ._operation import operation
from .models import DeviceInfo, Health, Info, Items


class SystemOperations:
    @operation
    def health(self) -> Call[Health]:
        """Check that every device answered lately. Raises `Unavailable` with the cause if one did not."""
        return Call("GET", "/health/ready", as_model(Health), repeat="never")

    @operation
    def info(self) -> Call[Info]:
        """The daemon's version and limits."""
        return Call("GET", "/v1/info", as_model(Info))

    @operation
    def devices(self) -> Call[list[DeviceInfo]]:
        """The devices that the daemon owns."""
        return Call("GET", "/v1/devices", lambda answer: answer.model(Items[DeviceInfo]).items)
