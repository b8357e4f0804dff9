"""Memory layouts that are declared once and used from NumPy, Numba and CUDA alike."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .intmath import round_up

_SCALARS = {"u16": "<u2", "u32": "<u4", "u64": "<u8", "float": "<f4", "double": "<f8"}
_DECLARATION = re.compile(r"(?P<type>[^\[]+)(?:\[(?P<count>\d+)\])?")
_TYPEDEFS = "using u16 = unsigned short;\nusing u32 = unsigned;\nusing u64 = unsigned long long;"


@dataclass(frozen=True)
class Struct:
    name: str
    dtype: np.dtype[np.void]
    alignment: int
    declarations: dict[str, str]

    @property
    def size(self) -> int:
        return self.dtype.itemsize

    def offset(self, field: str) -> int:
        assert self.dtype.fields
        return self.dtype.fields[field][1]

    def filled(self, fields: Mapping[str, Any]) -> NDArray[np.void]:
        """Return one record, filled from `fields`. Names that the struct lacks are ignored."""
        record = np.zeros(1, self.dtype)
        for name in self.declarations.keys() & fields.keys():
            record[name] = fields[name]
        return record

    def in_c(self) -> str:
        """Return the C++ definition, with assertions that the compiler's layout matches NumPy's."""
        members, checks = [], [f"sizeof({self.name}) == {self.size}"]
        for field, declaration in self.declarations.items():
            kind, count = _parse(declaration)
            members.append(f"{kind} {field}{f'[{count}]' if count else ''};")
            checks.append(f"RINGD_OFFSET({self.name}, {field}) == {self.offset(field)}")
        definition = f"struct alignas({self.alignment}) {self.name} {{ {' '.join(members)} }};"
        return "\n".join([definition, *(f"static_assert({check});" for check in checks)])


_structs: dict[str, Struct] = {}


def struct(name: str, /, *, align: int = 1, **declarations: str) -> Struct:
    """Lay out fields as C does. A type is a scalar, a pointer, an earlier struct, or an array of one of those."""
    formats: list[Any] = []
    offsets, end = [], 0
    for declaration in declarations.values():
        kind, count = _parse(declaration)
        dtype = _structs[kind].dtype if kind in _structs else np.dtype(_SCALARS["u64" if "*" in kind else kind])
        alignment = _structs[kind].alignment if kind in _structs else dtype.itemsize
        formats.append((dtype, (count,)) if count else dtype)
        offsets.append(round_up(end, alignment))
        end = offsets[-1] + dtype.itemsize * (count or 1)
        align = max(align, alignment)
    layout: Any = {"names": list(declarations), "formats": formats, "offsets": offsets}
    dtype = np.dtype(layout | {"itemsize": round_up(end, align)}, align=True)
    _structs[name] = Struct(name, dtype, align, declarations)
    return _structs[name]


def header(structs: Iterable[Struct], enums: Iterable[type[IntEnum]], constants: Mapping[str, object]) -> str:
    """Return a C++ header of these definitions. An enum becomes a namespace of constants that fit a `u32`."""
    lines = [_TYPEDEFS, "#define RINGD_OFFSET(type, field) __INTADDR__(&((type*)0)->field)"]
    lines += [f"[[maybe_unused]] constexpr auto {name} = {value};" for name, value in constants.items()]
    for enum in enums:
        members = ", ".join(f"{name} = {member.value}" for name, member in enum.__members__.items())
        lines.append(f"namespace {enum.__name__} {{ enum : u32 {{ {members} }}; }}")
    return "\n".join([*lines, *(layout.in_c() for layout in structs), ""])


def _parse(declaration: str) -> tuple[str, int]:
    match = _DECLARATION.fullmatch(declaration)
    assert match, declaration
    return match["type"], int(match["count"] or 0)
