import os
import signal
import sys
from types import SimpleNamespace

import pytest

from ringd.cli import main


@pytest.fixture
def ringd(monkeypatch, capsys):
    """Runs the command line in this process, which is far quicker than in one of its own."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ringd", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code or 0, out=out, err=err)

    return run


@pytest.fixture
def python(monkeypatch):
    """An interpreter that finds the packages that we do, and heeds Ctrl-C even in a background job."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield sys.executable
    signal.signal(signal.SIGINT, inherited)
