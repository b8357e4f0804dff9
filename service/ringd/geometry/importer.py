"""Reads an uploaded file into a mesh.

A child process reads the file, with its time and memory bounded. So no file can hold the daemon's GIL, exhaust its
memory or crash it, whatever a parser makes of it.
"""

import contextlib
import io
import json
import os
import subprocess
import sys
from collections.abc import Callable

import numpy as np

from ringd.errors import Invalid, TooLarge, Unavailable
from ringd_client.models.meshes import MAX_SURFACES, METRES, MeshFormat, Naming, Unit
from ringd_kernels.errors import in_bytes

from . import formats
from .mesh import Mesh

_MAX_SECONDS = 60  # of processor time
MAX_BYTES = 4 << 30


class NeedsMemory(TooLarge):
    """The child process needs more memory than it was allowed."""


def read_mesh(
    file: bytes,
    format: MeshFormat,
    unit: Unit,
    naming: Naming | None,
    limit: int,
    encoding: str | None = None,
    *,
    max_bytes: int = MAX_BYTES,
    reserve: Callable[[int], object] = lambda count: None,
) -> Mesh:
    """Parse a file of at most `limit` triangles, and scale it to metres. This blocks until the child process ends.

    The child may use `max_bytes`. `reserve` is told the count of triangles before they are allocated, and may raise.
    """
    problem = f"the file cannot be read as {format.upper()}"
    with _reader(format=format, naming=naming, encoding=encoding, max_triangles=limit, max_bytes=max_bytes) as reader:
        assert isinstance(reader.stdin, io.BufferedWriter) and isinstance(reader.stdout, io.BufferedReader)
        with contextlib.suppress(BrokenPipeError), reader.stdin:
            reader.stdin.write(file)
        reply = json.loads(reader.stdout.readline() or "{}")
        count = reply.get("count", 0)
        try:
            reserve(count)
            triangles, surfaces = np.empty((count, 3, 3)), np.empty(count, np.int32)
        except BaseException:
            reader.kill()
            raise
        reader.stdout.readinto(triangles.data)
        reader.stdout.readinto(surfaces.data)
    if reader.returncode < 0:
        raise TooLarge(f"{problem} within {_MAX_SECONDS} seconds and the memory at hand; simplify it")
    if reader.returncode:
        raise RuntimeError(f"the reader of {format} ended with status {reader.returncode}")
    if "out_of_memory" in reply:
        raise NeedsMemory(f"{problem}: reading it takes more than {in_bytes(max_bytes)} of memory")
    if "error" in reply:
        raise (TooLarge if reply["oversized"] else Invalid)(f"{problem}: {reply['error']}")
    if len(names := reply["names"]) > MAX_SURFACES:
        raise TooLarge(f"the file has {len(names)} surfaces, and the limit is {MAX_SURFACES}; try names=material")
    triangles *= METRES[unit]
    others = {kind: found for kind, found in reply["others"].items() if len(found) <= MAX_SURFACES}
    return Mesh(triangles, surfaces, tuple(names), others)


def _reader(**arguments: object) -> subprocess.Popen[bytes]:
    arguments |= {"max_seconds": _MAX_SECONDS}
    command = [sys.executable, "-P", "-m", formats.__name__, json.dumps(arguments)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    try:
        # A new session keeps the child from receiving a Ctrl-C that is meant for the daemon.
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
        )
    except OSError as error:
        raise Unavailable(f"no process can be started to read the file now: {error.strerror}") from None
