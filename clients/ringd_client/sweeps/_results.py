"""Stores a sweep's results, one directory per case. Its `case.json` is written last, and records the request."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ._case import Case

_RECORD = "case.json"
_PLAIN_NAME = re.compile(r"\w[\w .,=+-]{0,63}(?<![ .])", re.ASCII)


class ResultStore:
    def __init__(self, root: Path, sample_rate: int) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self._root, self._sample_rate = root, sample_rate

    def directory(self, case: Case) -> Path:
        """Return a case's directory. A name that is not safe in a path is simplified, and made unique by its hash."""
        if _PLAIN_NAME.fullmatch(case.name):
            return self._root / case.name
        plain = re.sub(r"\W+", "_", case.name, flags=re.ASCII)[:48]
        return self._root / f"{plain}~{hashlib.sha256(case.name.encode(errors='surrogatepass')).hexdigest()[:12]}"

    def request(self, case: Case, digest: str | None) -> dict[str, Any]:
        """Return everything that a case's results depend on. `digest` is the SHA-256 of the mesh's file."""
        encoding = {"encoding": case.encoding} if case.encoding else {}  # so that earlier results stay valid
        mesh = digest and {"sha256": digest, "unit": case.unit, "names": case.names, **encoding}
        return {"name": case.name, "mesh": mesh, "sample_rate": self._sample_rate, "fields": case.fields}

    def has(self, case: Case, request: dict[str, Any]) -> bool:
        directory = self.directory(case)
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads((directory / _RECORD).read_bytes())
            sizes = {name: (directory / name).stat().st_size for name in record["files"]}
            return bool(record["request"] == request and record["files"] == sizes)
        return False

    def put(self, case: Case, request: dict[str, Any], files: dict[str, bytes]) -> None:
        directory = self.directory(case)
        directory.mkdir(exist_ok=True)
        for stale in (directory / _RECORD, *directory.glob("map-[0-9]*.npy")):
            stale.unlink(missing_ok=True)
        record = {"request": request, "files": {name: len(data) for name, data in files.items()}}
        for name, data in (*files.items(), (_RECORD, json.dumps(record, indent=1).encode())):
            with (directory / name).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
