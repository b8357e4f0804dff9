import re
from dataclasses import fields

import pytest
import typer
from typer.testing import CliRunner

from ringd.cli.limits import with_limit_flags
from ringd.limits import Limits
from tests.paths import ROOT
from tests.service.limits.tight import LIMITS
from tests.wire import ok


def parse(*flags, **environment):
    app, got = typer.Typer(), []

    @app.command()
    @with_limit_flags
    def serve(limits: Limits):
        got.append(limits)

    result = CliRunner().invoke(app, flags, env=environment, standalone_mode=False)
    return got[0] if got else result.exception.format_message()


def test_info_shows_the_limits_from_flags_and_from_the_environment(http):
    shown = ok(http.get("/v1/info"))["limits"]
    assert shown.items() >= LIMITS.items()
    assert shown.keys() == {limit.name for limit in fields(Limits)} | {"cells", "unfinished_runs"}


@pytest.mark.parametrize(
    ("text", "size"),
    [("2097152", 2**21), ("2M", 2_000_000), ("2Mi", 2**21), ("1.5 GiB", 3 * 2**29), ("500mb", 500_000_000)],
)
def test_a_size_may_have_a_unit(text, size):
    assert parse("--max-disk-bytes", text).disk_bytes == size


def test_a_flag_wins_over_its_variable():
    limits = parse("--max-jobs", "5", RINGD_MAX_JOBS="6", RINGD_MIN_FREE_DISK_BYTES="0")
    assert (limits.jobs, limits.free_disk_bytes) == (5, 0)


@pytest.mark.parametrize(
    ("flag", "text", "words"),
    [
        ("--max-jobs", "0", "at least 1"),
        ("--max-jobs", "-1", "whole number"),
        ("--max-jobs", "1k", "whole number"),
        ("--max-sources", "257", "at most 256"),
        ("--max-disk-bytes", "lots", "like 500MB"),
    ],
)
def test_a_bad_value_is_rejected_by_its_flag(flag, text, words):
    message = parse(f"{flag}={text}")
    assert flag in message and words in message


def test_the_docs_list_just_the_flags_that_there_are():
    page = (ROOT / "docs/reference/limits.md").read_text()
    flags = {f"--{limit.metadata['rule'].side}-{limit.name.replace('_', '-')}" for limit in fields(Limits)}
    assert set(re.findall(r"(?m)^\| `(--[a-z-]+)`", page)) == flags
