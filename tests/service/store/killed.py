"""A server that is killed at one point of its start: `python -m tests.service.store.killed POINT DIRECTORY`."""

import os
import shutil
import signal
import sqlite3
import sys
from pathlib import Path

from ringd.daemon.server import serve
from ringd.settings import Settings

POINTS = (  # in the order of a migration; each is a part of an SQL statement, or of a call on a file
    "ALTER TABLE meshes",
    "PRAGMA user_version = 2",
    "replace .draft",
    "INSERT INTO results",
    "DELETE FROM journal",
    "rmtree",
)


def main(point, directory):
    def passing(event):
        if point in event:
            os.kill(os.getpid(), signal.SIGKILL)

    def connect(*arguments, connect=sqlite3.connect, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(passing)
        return connection

    def watch(module, name):
        call = getattr(module, name)

        def watched(path, *arguments, **options):
            if str(path).startswith(directory):
                passing(f"{name} {Path(path).suffix}")
            return call(path, *arguments, **options)

        setattr(module, name, watched)

    sqlite3.connect = connect
    watch(os, "replace")
    watch(shutil, "rmtree")
    serve(Settings(port=0, data_dir=Path(directory)))


if __name__ == "__main__":
    main(*sys.argv[1:])
