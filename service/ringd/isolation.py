"""Parses an uploaded file in a child process, whose time and memory are bounded.

So no file can hold the daemon's GIL, exhaust its memory or crash it, whatever a parser makes of it. The daemon calls
`parse`, which starts a module that calls `serve`. The child gets its options as JSON in its only argument, and the file
on standard input. It writes a line of JSON, and then the bytes of the arrays that this line describes.
"""

import contextlib
import io
import json
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.errors import in_bytes

from .errors import Invalid, TooLarge, Unavailable

MAX_BYTES = 4 << 30

_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "HDF5_PLUGIN_PRELOAD": "::"}  # the second turns HDF5's plugins off


class Unreadable(Exception):
    """A file cannot be read. The message is shown to the user."""


class Oversized(Unreadable):
    """A file's contents pass a limit."""


class NeedsMemory(TooLarge):
    """The child process needs more memory than it was allowed."""


class Crashed(TooLarge):
    """The parser's native code died. Some libraries do that when they run out of memory, and others on a bad file."""


class Parsed(NamedTuple):
    metadata: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


def parse(
    module: str,
    file: bytes,
    options: Mapping[str, object],
    *,
    format: str,
    max_seconds: int,
    max_bytes: int,
    reserve: Callable[[dict[str, list[int]]], object],
) -> Parsed:
    """Have a module parse a file, within so much processor time and memory. This blocks until the child ends.

    `reserve` is told the arrays' shapes before they are allocated, and may raise. `format` is for the errors.
    """
    with _start(module, {"options": options, "max_seconds": max_seconds, "max_bytes": max_bytes}) as child:
        assert isinstance(child.stdin, io.BufferedWriter) and isinstance(child.stdout, io.BufferedReader)
        with contextlib.suppress(BrokenPipeError), child.stdin:
            child.stdin.write(file)
        reply = json.loads(child.stdout.readline() or "{}")
        shapes = reply.get("shapes", {})
        try:
            if shapes:
                reserve(shapes)
            arrays = {name: np.empty(shape, reply["dtypes"][name]) for name, shape in shapes.items()}
        except BaseException:
            child.kill()
            raise
        for array in arrays.values():
            child.stdout.readinto(array.data)
    problem = f"the file cannot be read as {format}"
    if child.returncode < 0:
        kind = TooLarge if -child.returncode in (signal.SIGKILL, signal.SIGXCPU) else Crashed
        raise kind(f"{problem} within {max_seconds} seconds and the memory at hand; simplify it")
    if child.returncode:
        raise RuntimeError(f"the reader of {format} ended with status {child.returncode}")
    if "out_of_memory" in reply:
        raise NeedsMemory(f"{problem}: reading it takes more than {in_bytes(max_bytes)} of memory")
    if "error" in reply:
        raise (TooLarge if reply["oversized"] else Invalid)(f"{problem}: {reply['error']}")
    return Parsed(reply["metadata"], arrays)


def serve(load_parser: Callable[..., Callable[[bytes], Parsed]]) -> None:
    """Be the child process. `load_parser` gets the options, and runs before the limits apply, so it may import."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # if the server has died, end without a traceback in its log
    request = json.loads(sys.argv[1])
    parser = load_parser(**request["options"])
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_CPU: request["max_seconds"],
        resource.RLIMIT_DATA: request["max_bytes"],
    }
    for kind, limit in limits.items():
        with contextlib.suppress(ValueError):  # the limit is already lower
            resource.setrlimit(kind, (limit, limit))
    try:
        with np.errstate(all="ignore"), contextlib.redirect_stdout(sys.stderr):
            metadata, arrays = parser(sys.stdin.buffer.read())
            contents = [np.ascontiguousarray(array).data for array in arrays.values()]
    except Unreadable as error:
        print(json.dumps({"error": str(error), "oversized": isinstance(error, Oversized)}))
    except MemoryError:
        print(json.dumps({"out_of_memory": True}))
    else:
        shapes = {name: array.shape for name, array in arrays.items()}
        dtypes = {name: array.dtype.str for name, array in arrays.items()}
        print(json.dumps({"metadata": metadata, "shapes": shapes, "dtypes": dtypes}), flush=True)
        sys.stdout.buffer.writelines(contents)


def _start(module: str, request: Mapping[str, object]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", module, json.dumps(request)]
    environment = os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        # A new session keeps the child from receiving a Ctrl-C that is meant for the daemon.
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
        )
    except OSError as error:
        raise Unavailable(f"no process can be started to read the file now: {error.strerror}") from None
