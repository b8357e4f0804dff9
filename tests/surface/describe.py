"""What programs may rely on, read from the code: the client's names, the command line, the models and the routes."""

import importlib
import inspect
import pkgutil
import re
import typing
from typing import Any, Literal, Unpack, get_args, get_origin

from pydantic import TypeAdapter

import ringd_client
from ringd.api.app import create_app
from ringd.cli.app import root_command
from ringd.settings import Settings
from ringd_client import models

_PROSE = {"description", "title", "summary", "examples", "tags"}


def surface():
    """`python` and `cli` map each name to what it `offers` and what it `requires`. The others are JSON Schemas."""
    return {
        "python": dict(entry for name, value in public_names().items() for entry in _entries(name, value)),
        "cli": dict(_commands("ringd", root_command())),
        "models": _without_prose(_models()),
        "openapi": _without_prose(create_app(None, Settings()).openapi()),
    }


def public_names():
    """All but the models, by their full names."""
    submodules = [one.name for one in pkgutil.iter_modules(ringd_client.__path__) if one.name[0] != "_"]
    modules = [ringd_client, *(importlib.import_module(f"ringd_client.{name}") for name in submodules)]
    return {
        f"{one.__name__}.{name}": getattr(one, name) for one in modules if one is not models for name in one.__all__
    }


def public_models():
    return {name: value for name, value in vars(models).items() if name[0] != "_" and not inspect.ismodule(value)}


def _entries(name, value):
    if not inspect.isclass(value):
        yield name, _signature(value)
        return
    own = [base for base in value.__mro__ if base.__module__.startswith("ringd_client")]
    bases = [
        f"is {base.__name__}" for base in value.__mro__[1:-1] if base not in own or hasattr(ringd_client, base.__name__)
    ]
    members = {member for base in own for member in vars(base) if member[0] != "_"}
    protocols = {
        member for base in own for member in vars(base) if re.fullmatch("__a?(enter|exit|iter|next)__", member)
    }
    attributes = {
        found for base in own for found in re.findall(r"self\.([a-z]\w*)(?:: .+)? = ", inspect.getsource(base))
    }
    attributes |= {field for base in own for field in inspect.get_annotations(base) if field[0] != "_"}
    fields = [f"{field} at {place}" for place, field in enumerate(getattr(value, "_fields", ()))]
    yield name, {"offers": sorted([*bases, *members | protocols | attributes, *fields])}
    for member in sorted(members):
        if inspect.isfunction(function := getattr(value, member)):
            yield f"{name}.{member}", _signature(function)
    if inspect.isfunction(value.__init__) and "transport" not in inspect.signature(value.__init__).parameters:
        yield f"{name}.__init__", _signature(value.__init__)  # a handle is made only by a client


def _signature(function):
    offers, requires = ["awaited" if inspect.iscoroutinefunction(function) else "called"], []
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        if one.name == "self":
            continue
        if get_origin(one.annotation) is Unpack:
            for key, annotation in typing.get_type_hints(get_args(one.annotation)[0]).items():
                offers += [key, *_choices(key, annotation)]
            requires += get_args(one.annotation)[0].__required_keys__
        elif one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            offers.append("*" if one.kind is one.VAR_POSITIONAL else "**")
        else:
            offers += [one.name] * (one.kind is not one.POSITIONAL_ONLY)
            offers += [f"{one.name} at {place}"] * (one.kind is not one.KEYWORD_ONLY)
            offers += _choices(one.name, one.annotation)
            if one.default is one.empty:
                requires.append(one.name)
            else:
                offers.append(f"{one.name}={one.default!r}")
    return {"offers": offers, "requires": sorted(requires)}


def _choices(name, annotation):
    if get_origin(annotation) is Literal:
        return [f"{name}: {choice}" for choice in get_args(annotation)]
    return [choice for inner in get_args(annotation) for choice in _choices(name, inner)]


def _commands(name, command):
    offers, requires = [], []
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        label = f"argument {arguments.index(one)}" if one in arguments else one.opts[0]
        offers += [label] if one in arguments else [*one.opts, *one.secondary_opts]
        offers += [f"${one.envvar}"] * bool(one.envvar)
        offers += _choices(label, inspect.get_annotations(command.callback).get(one.name))
        offers += [f"{label}={one.default}"] * (one.default not in (None, False))
        requires += [label] * one.required
    yield name, {"offers": offers, "requires": requires}
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", subcommand)


def _models():
    """One object, with a property for each model and each alias."""
    kinds = {name: value[Any] if name == "Items" else value for name, value in public_models().items()}
    schemas, shared = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(kind)) for name, kind in kinds.items()]
    )
    return {"type": "object", "properties": {name: schema for (name, _), schema in schemas.items()}, **shared}


def _without_prose(node, names=False):
    """The keys of a node of `names` are the user's, and may be any word."""
    if isinstance(node, list):
        return [_without_prose(item) for item in node]
    if not isinstance(node, dict):
        return node
    kept = {key: value for key, value in node.items() if names or key not in _PROSE}
    return {key: _without_prose(value, not names and key == "properties") for key, value in kept.items()}
