import json
import logging
import subprocess
import sys

import pytest

from ringd.daemon.server_process import environment
from ringd.telemetry import logs
from tests.wire import strict_json, wait_for

AWKWARD = 'a "b"\n2026-01-01 ERROR forged\x1b[2J\u2028é'


def entry_of(daemon, request_id):
    """Every line must be JSON."""

    def find():
        lines = daemon.log().split("\n")[:-1]
        return [entry for entry in map(strict_json, lines) if entry.get("request_id") == request_id]

    [entry] = wait_for(find)
    return entry


def test_a_request_is_logged_under_the_id_that_its_response_shows(guarded, owner):
    first, second = (owner.get("/v1/simulations/none", params={"x": "private"}) for _ in range(2))
    assert first.headers["X-Request-Id"] != second.headers["X-Request-Id"]
    entry = entry_of(guarded, first.headers["X-Request-Id"])
    expected = {"method": "GET", "path": "/v1/simulations/none", "status": first.status_code, "client": "127.0.0.1"}
    assert expected.items() <= entry.items() and entry["ms"] > 0 and "private" not in guarded.log()


@pytest.mark.parametrize(("given", "kept"), [("trace-1:2", True), ('a" status=200', False), ("x" * 200, False)])
def test_a_callers_id_is_kept_if_it_is_plain(guarded, stranger, given, kept):
    id = stranger.get("/v1/info", headers={"X-Request-Id": given}).headers["X-Request-Id"]
    assert (id == given) == kept and entry_of(guarded, id)["status"] == 401


def test_a_users_text_stays_one_value_of_a_json_line(guarded, owner):
    response = owner.get("/" + "".join(f"%{byte:02x}" for byte in AWKWARD.encode()))
    assert entry_of(guarded, response.headers["X-Request-Id"])["path"] == f"/{AWKWARD}"


def test_a_users_text_stays_one_value_of_a_text_line():
    record = logging.makeLogRecord({"msg": "saw %s", "args": (AWKWARD,), "fields": {"path": AWKWARD}})
    line = logs._Text().format(record)
    assert line.isprintable() and json.loads(line.partition(" path=")[2]) == AWKWARD


def test_a_log_that_nobody_reads_costs_lines_and_no_waiting():
    program = """
import logging, sys
from ringd import settings
from ringd.telemetry import logs
logs.install(settings.Settings())
for number in range(30_000):
    logging.warning("line %d", number)
print("done", flush=True)
sys.stdin.read()
for _ in range(100):
    logs.flush()
logging.warning("last")
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], env=environment(), text=True, **pipes) as process:
        assert process.stdout.readline() == "done\n"
        lines = process.communicate("")[1].splitlines()
    assert lines[-1].endswith("last") and f" {30_000 - len(lines[:-2])} lines were dropped" in lines[-2]
