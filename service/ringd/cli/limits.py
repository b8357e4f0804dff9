"""Generates a flag and an environment variable for each field of `Limits`."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import MISSING, Field, fields
from decimal import Decimal
from typing import Annotated, Any

import typer

from ringd.limits import Limits, Rule
from ringd_kernels.errors import in_bytes

_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,20})?) *(?:([kmgt])(i?))?b?", re.IGNORECASE | re.ASCII)


def with_limit_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `limits` parameter with the flags, and pass their values to it as one `Limits`."""

    @functools.wraps(command)
    def gather(**arguments: Any) -> None:
        given = {limit.name: arguments.pop(limit.name) for limit in fields(Limits)}
        command(**arguments, limits=Limits(**{name: value for name, value in given.items() if value is not None}))

    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "limits"]
    parameters = [*own, *map(_parameter, fields(Limits))]
    gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gather


def _parameter(limit: Field[int]) -> inspect.Parameter:
    rule: Rule = limit.metadata["rule"]
    name, is_size = f"{rule.side}_{limit.name}", limit.name.endswith("_bytes")
    default = (
        "half the memory" if limit.default is MISSING else in_bytes(limit.default) if is_size else str(limit.default)
    )
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        envvar=f"RINGD_{name.upper()}",
        parser=lambda text: _parse(rule, is_size, text),
        metavar="SIZE" if is_size else "N",
        show_default=default,
        help=rule.meaning,
        rich_help_panel="Limits",
    )
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(limit.name, kind, default=None, annotation=Annotated[int | None, option])


def _parse(rule: Rule, is_size: bool, text: str) -> int:
    """Parse a limit's value. As in Kubernetes, the size `1G` is 10⁹ bytes and `1Gi` is 2³⁰."""
    match = _SIZE.fullmatch(text.strip())
    if not match or not (is_size or match[0].isdecimal()):
        expected = "a size, like 500MB or 2GiB" if is_size else "a whole number"
        raise typer.BadParameter(f"expected {expected}; got {text!r}")
    number, prefix, binary = match.groups("")
    value = int(Decimal(number) * (1024 if binary else 1000) ** ["", *"kmgt"].index(prefix.lower()))
    if not rule.least <= value <= rule.most:
        bound = f"at least {rule.least}" if value < rule.least else f"at most {rule.most}"
        raise typer.BadParameter(f"expected {bound}; got {text!r}")
    return value
