"""SOFA files: measured heads, and the directivities of sources."""

import os
from pathlib import Path

from ._arguments import Integer
from ._call import Body, Call, as_model, as_nothing, listing, segment
from ._operation import operation
from .models import SofaInfo


class SofasOperations:
    @operation
    def upload_sofa(self, file: str | os.PathLike[str] | bytes, *, name: str | None = None) -> Call[SofaInfo]:
        """Upload a SOFA file, given as its path or its bytes. `name` is any text to know it by.

        Its id is then a binaural receiver's `hrtf`, or a source's directivity as `{"sofa": id}`.
        """
        contents = file if isinstance(file, bytes) else Path(file).read_bytes()
        body = Body("application/octet-stream", [memoryview(contents)])
        return Call("POST", "/v1/sofas", as_model(SofaInfo), {"name": name}, body, waits=True)

    @operation
    def sofas(self, *, limit: Integer | None = None, after: str | None = None) -> Call[list[SofaInfo]]:
        """List the SOFA files, oldest first: at most `limit` of them, starting `after` an id."""
        return listing("/v1/sofas", SofaInfo, limit, after)

    @operation
    def sofa(self, id: str) -> Call[SofaInfo]:
        """Return a SOFA file's conventions and size."""
        return Call("GET", f"/v1/sofas/{segment(id)}", as_model(SofaInfo))

    @operation
    def delete_sofa(self, id: str) -> Call[None]:
        """Delete a SOFA file. Simulations and responses that use it go on."""
        return Call("DELETE", f"/v1/sofas/{segment(id)}", as_nothing)
