"""Reads a mesh file from standard input, with the options given as JSON in the only argument.

It writes a line of JSON: an `error`, `out_of_memory`, or else the surfaces' `names`, the file's `others` and the
`count` of triangles. The bytes of the triangles follow, and then those of their surfaces.
"""

import contextlib
import importlib
import json
import resource
import sys

import numpy as np

from ringd.text import check_encoding

from .faces import Oversized, Unreadable


def main(
    format: str, naming: str | None, encoding: str | None, max_triangles: int, max_seconds: int, max_bytes: int
) -> None:
    reader = importlib.import_module(f".{format}", __package__)
    for kind, limit in (resource.RLIMIT_CORE, 0), (resource.RLIMIT_CPU, max_seconds), (resource.RLIMIT_DATA, max_bytes):
        with contextlib.suppress(ValueError):  # the limit is already lower
            resource.setrlimit(kind, (limit, limit))
    try:
        with np.errstate(all="ignore"), contextlib.redirect_stdout(sys.stderr):
            if encoding:
                check_encoding(encoding)
            faces = reader.read(sys.stdin.buffer.read(), max_triangles, encoding)
            triangles, surfaces, names = faces.triangles(naming)
    except UnicodeError as error:
        print(json.dumps({"error": f"encoding: {error!s:.200}", "oversized": False}))
    except Unreadable as error:
        print(json.dumps({"error": str(error), "oversized": isinstance(error, Oversized)}))
    except MemoryError:
        print(json.dumps({"out_of_memory": True}))
    else:
        print(json.dumps({"names": names, "others": faces.other_names(naming), "count": len(triangles)}), flush=True)
        sys.stdout.buffer.writelines([triangles.data, surfaces.data])


main(**json.loads(sys.argv[1]))
