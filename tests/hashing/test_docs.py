import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def daemon_in_the_environment(daemon, monkeypatch):
    monkeypatch.setenv("RINGD_URL", daemon.url)


def test_the_audit_log_example_tells_an_entry_from_a_forgery(capsys):
    runpy.run_path(ROOT / "examples/audit_log.py", run_name="__main__")
    assert re.findall(r"(EUR|USD)' is (.*) the log", capsys.readouterr().out) == [
        ("EUR", "in"),
        ("USD", "not in"),
    ]


def test_the_pages_snippets_hold():
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/hashing.md").read_text("utf-8"), re.DOTALL)
    assert snippets
    exec("\n".join(snippets), {})
