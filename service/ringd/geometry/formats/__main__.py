"""The child process that parses a mesh file. `ringd.isolation` describes how it is called."""

import importlib
from collections.abc import Callable

from ringd.isolation import Parsed, Unreadable, serve
from ringd.text import check_encoding


def load_parser(format: str, naming: str | None, encoding: str | None, max_triangles: int) -> Callable[[bytes], Parsed]:
    reader = importlib.import_module(f".{format}", __package__)

    def parse(file: bytes) -> Parsed:
        try:
            if encoding:
                check_encoding(encoding)
            faces = reader.read(file, max_triangles, encoding)
            triangles, surfaces, names = faces.triangles(naming)
        except UnicodeError as error:
            raise Unreadable(f"encoding: {error!s:.200}") from None
        metadata = {"names": names, "others": faces.other_names(naming)}
        return Parsed(metadata, {"triangles": triangles, "surfaces": surfaces})

    return parse


serve(load_parser)
