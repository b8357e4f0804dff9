import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from scipy.io import wavfile

from ringd.cli import main
from tests.paths import importable
from tests.service.cli.box_runs import DRY, RATE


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
    monkeypatch.setenv("PYTHONPATH", importable()["PYTHONPATH"])
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield sys.executable
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture
def respond(ringd, daemon, client, tmp_path, monkeypatch):
    """Runs `ringd response` on a small box, and checks that it leaves nothing in the daemon."""
    monkeypatch.chdir(tmp_path)
    Path("live.csv").write_text("*,0.2\n")
    Path("dead.csv").write_text("*,0.4\n")
    wavfile.write("dry.wav", RATE, DRY)

    def run(*more, **changes):
        flags = {"size": "5,4,3", "materials": "live.csv", "source": "1,1,1.5", "receiver": "4,2.5,1.2"}
        flags |= {"method": "geometric", "rays": 3000, "url": daemon.url, "out": "out"} | changes
        given = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items() if value is not None]
        sofas = client.sofas()
        result = ringd("response", *given, *more)
        assert not client.responses(methods=["wave", "hybrid", "geometric"]) and client.sofas() == sofas
        return result

    return run
