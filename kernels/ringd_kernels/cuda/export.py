"""Writes a build as one CUDA source file, which needs no header but the toolkit's."""

import re
from collections.abc import Iterator
from pathlib import Path

from .compiler import INT128, SOURCES, Build

_INCLUDE = re.compile(r'\s*#include\s+(?:"(?P<file>.+?)"|(?P<macro>\w+))')


def whole_source(build: Build, arch: int) -> str:
    command = " ".join(["nvcc", *(flag for flag in build.flags if flag != INT128), f"-arch=sm_{arch}", "-cubin"])
    lines = [
        f"// ringd's {build.source}, with its macros and headers. Compile it with:",
        f"//   {command} FILE.cu",
        "",
        *(f"#define {name} {value}" for name, value in build.macros),
        build.prelude,
        *_inlined(SOURCES / build.source, dict(build.macros), set()),
    ]
    return "\n".join(lines) + "\n"


def _inlined(path: Path, macros: dict[str, int | str], included: set[Path]) -> Iterator[str]:
    """Yield a file's lines, with each of our headers in place of its `#include`.

    A header that is `included` already is left out. One under an `#if` may be skipped by the compiler, so it is written
    again where it is next needed, and a guard keeps it from being read twice.
    """
    if path in included:
        return
    included.add(path)
    guard, conditions = "RINGD_" + re.sub(r"\W", "_", path.relative_to(SOURCES).as_posix()).upper(), 0
    yield f"#ifndef {guard}\n#define {guard}"
    for line in path.read_text(encoding="utf-8").splitlines():
        conditions += line.lstrip().startswith("#if") - line.lstrip().startswith("#endif")
        if match := _INCLUDE.match(line):
            header = path.parent / (match["file"] or str(macros[match["macro"]]).strip('"'))
            yield from _inlined(header.resolve(), macros, included.copy() if conditions else included)
        elif line != "#pragma once":
            yield line
    yield f"#endif  // {guard}"
