"""`ringd devices`."""

from ringd_kernels.errors import in_bytes

from .options import AsJson, Url, connect
from .output import print_json, print_table


def devices(url: Url = None, as_json: AsJson = False) -> None:
    """List a running daemon's devices."""
    from ringd_client.models import DeviceInfo, Items

    with connect(url) as client:
        found = client.devices()
    if as_json:
        print_json(Items[DeviceInfo](items=found))
        return
    rows = (
        (
            it.id,
            it.backend,
            it.name,
            in_bytes(it.memory_free),
            in_bytes(it.memory_total),
            ", ".join(it.kernels),
        )
        for it in found
    )
    print_table(("ID", "BACKEND", "NAME", "FREE", "TOTAL", "KERNELS"), rows)
