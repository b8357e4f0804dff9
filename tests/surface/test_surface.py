"""A program written against a release keeps working."""

import copy
import re
from functools import reduce
from inspect import getmembers, isfunction

import pytest

from tests.paths import ROOT
from tests.surface.compare import losses
from tests.surface.describe import public_names, surface
from tests.surface.snapshots import breaks, recorded

GONE = object()
SCHEMAS, CREATE = "openapi|components|schemas", "openapi|paths|/v1/simulations|post"
SLICE, RUN = "openapi|paths|/v1/simulations/{id}/slice|get", "python|ringd_client.Simulation.run"


def changed(path, change):
    """The recorded surface, with one value replaced, rewritten by a function, or `GONE`."""
    new = copy.deepcopy(recorded())
    *parents, last = (int(step) if step.isdecimal() and len(step) == 1 else step for step in path.split("|"))
    parent = reduce(lambda node, step: node[step], parents, new)
    if change is GONE:
        del parent[last]
    else:
        parent[last] = change(parent[last]) if callable(change) else change
    return "\n".join(losses(recorded(), new))


def test_nothing_that_was_recorded_is_removed_or_narrowed():
    assert breaks(surface()) == []


def test_the_docs_list_just_the_public_names():
    section = (ROOT / "docs/reference/client.md").read_text().partition("## What is public")[2]
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\|[^|]*", section)))
    assert sorted(listed) == sorted(name.rpartition(".")[2] for name in public_names())


def test_each_public_name_and_method_has_a_docstring():
    everything = public_names()
    for name, value in public_names().items():
        everything |= {f"{name}.{key}": one for key, one in getmembers(value, isfunction) if key[0] != "_"}
    ours = {name: value for name, value in everything.items() if value.__module__.startswith("ringd_client")}
    assert [name for name, value in ours.items() if not value.__doc__] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "change", "words"),
    [
        ("python|ringd_client.verify", GONE, "verify is gone"),
        (f"{RUN}|offers", lambda offers: [one for one in offers if one != "steps"], "no longer offers steps"),
        (f"{RUN}|requires", ["steps", "speed"], "now requires speed"),
        ("cli|ringd serve|offers", lambda offers: [one for one in offers if one != "$RINGD_PORT"], "RINGD_PORT"),
        ("models|properties|Ricker", GONE, "Ricker is gone"),
        ("models|$defs|Sine|properties|amplitude|default", 2, "default 2"),
        (CREATE, GONE, "POST /v1/simulations is gone"),
        (f"{CREATE}|responses|201", GONE, "no longer answers 201"),
        (f"{SLICE}|responses|200|content|image/png", GONE, "no longer image/png"),
        (f"{SLICE}|responses|200|headers", GONE, "Ringd-Step"),
        (f"{SLICE}|parameters|1", GONE, "axis is gone"),
        (f"{SLICE}|parameters|1|required", True, "axis is now required"),
        (f"{SLICE}|parameters|1|schema|enum", ["x", "y"], "no longer be z"),
        (f"{SCHEMAS}|SimulationSpec|properties|damping", GONE, "damping is gone"),
        (f"{SCHEMAS}|SimulationSpec|properties|receivers|maxItems", 10, "maxItems 10"),
        (f"{SCHEMAS}|SimulationSpec|properties|sound_speed|type", "integer", "no longer be number"),
        (f"{SCHEMAS}|SimulationSpec|properties|shape|anyOf|0|items|minimum", 2, "minimum 2"),
        (f"{SCHEMAS}|SetSource|properties|signal|anyOf|0|oneOf|0", GONE, "no longer be sine"),
        (f"{SCHEMAS}|Stats|properties|events", GONE, "stats.events is gone"),
        (f"{SCHEMAS}|Stats|required", ["launches"], "may now be absent"),
        (f"{SCHEMAS}|Ack|properties|step", {"anyOf": [{"type": "integer"}, {"type": "null"}]}, "can now be null"),
    ],
)
def test_a_removal_or_a_narrowing_is_found(path, change, words):
    assert words in changed(path, change)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("python|ringd_client.novel", {"offers": [], "requires": ["x"]}),
        (f"{RUN}|offers", lambda offers: [*offers, "novel", "novel=None"]),
        (f"{RUN}|requires", []),
        (f"{SLICE}|parameters|1|schema|enum", ["x", "y", "z", "t"]),
        (f"{SLICE}|responses|200|content|image/webp", {}),
        (f"{SCHEMAS}|SimulationSpec|properties|novel", {"type": "string"}),
        (f"{SCHEMAS}|SimulationSpec|properties|receivers|maxItems", GONE),
        (f"{SCHEMAS}|Run|properties|steps|type", "number"),
        (f"{SCHEMAS}|Stats|properties|novel", {"type": "string"}),
        (f"{SCHEMAS}|Stats|required", lambda names: [*names, "novel"]),
    ],
)
def test_an_addition_or_a_widening_passes(path, change):
    assert changed(path, change) == ""
