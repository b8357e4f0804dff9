"""`ringd kernels list` and `ringd kernels export`. They need CuPy and NVRTC, but no GPU and no daemon."""

import json
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ringd.errors import StartupError
from ringd_kernels.errors import BadInput

from .output import print_table

if TYPE_CHECKING:
    from ringd_kernels.cuda.catalog import Entry

app = typer.Typer(no_args_is_help=True, help="List the CUDA kernels, and export their source or PTX.")


class Format(StrEnum):
    cu = "cu"
    ptx = "ptx"


@app.command("list")
def list_kernels(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List the kernels and their options. An option's first value is its default."""
    kernels = _catalog()
    if as_json:
        items = [{"name": name, "workload": it.workload, "options": it.options} for name, it in kernels.items()]
        print(json.dumps({"items": items}))
        return
    rows = (
        (name, it.workload, " ".join(f"{option}={_listed(values)}" for option, values in it.options.items()))
        for name, it in kernels.items()
    )
    print_table(("NAME", "WORKLOAD", "OPTIONS"), rows)


@app.command()
def export(
    name: Annotated[str, typer.Argument(metavar="NAME", help="One of those that `ringd kernels list` gives.")],
    arch: Annotated[str, typer.Option(metavar="sm_NN", help="The GPU architecture to plan and compile for.")] = "sm_90",
    format: Annotated[Format, typer.Option(help="One source file with all its headers, or PTX.")] = Format.cu,
    options: Annotated[
        list[str] | None,
        typer.Option("--option", metavar="NAME=VALUE", help="One of the kernel's options; repeatable."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="By default, standard output.")] = None,
) -> None:
    """Print a kernel's whole source or its PTX, as the daemon would compile it."""
    kernels = _catalog()
    from ringd_kernels.cuda.compiler import CompileError, ptx_for
    from ringd_kernels.cuda.export import whole_source
    from ringd_kernels.cuda.properties import TYPICAL_GPUS

    gpus = {gpu.name: gpu for gpu in TYPICAL_GPUS.values()}
    if name not in kernels:
        raise typer.BadParameter(f"should be one of {', '.join(kernels)}; got {name}", param_hint="NAME")
    if arch not in gpus:
        raise typer.BadParameter(f"should be one of {', '.join(gpus)}; got {arch}", param_hint="--arch")
    try:
        build = kernels[name].build(gpus[arch], _parsed(options or ()))
        text = (whole_source if format is Format.cu else ptx_for)(build, gpus[arch].arch)
    except BadInput as error:
        raise typer.BadParameter(str(error), param_hint="--option") from None
    except (CompileError, RuntimeError) as error:  # NVRTC is missing, or older than the architecture
        raise StartupError(f"NVRTC cannot compile {name} for {arch}: {error}") from None
    if out:
        out.write_text(text, encoding="utf-8")
    else:
        print(text, end="")


def _catalog() -> dict[str, "Entry"]:
    try:
        from ringd_kernels.cuda.catalog import KERNELS
    except ImportError as error:
        raise StartupError(f"this needs ringd's extra cuda13 or cuda12, though no GPU: {error}") from None
    return KERNELS


def _parsed(options: Sequence[str]) -> dict[str, str]:
    parsed: dict[str, str] = {}
    for option in options:
        name, equals, value = option.partition("=")
        if not equals or name in parsed:
            raise BadInput(f"should be NAME=VALUE, with each name once; got {option}")
        parsed[name] = value
    return parsed


def _listed(values: Sequence[str]) -> str:
    """Join an option's values. A long list is of numbers, and is shortened to its default and its range."""
    return "|".join(values) if len(values) < 8 else f"{values[0]}|{min(values, key=int)}..{max(values, key=int)}"
