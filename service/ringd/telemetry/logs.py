"""Writes the daemon's log to standard error, one line per record, as text with `name=value` fields or as JSON.

A separate thread formats and writes the records, so a stalled reader loses lines but never delays a request. Pass a
record's fields as `extra={"fields": {...}}`.
"""

import contextlib
import json
import logging
import os
import re
import threading
import time
from collections import deque
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from ringd.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_BACKLOG = 10_000  # records
_PAUSE = 0.05  # seconds between two writes, so that the writer seldom takes the GIL from the event loop
_BATCH = 32  # records in one write, which takes well under a millisecond
_FLUSH_SECONDS = 0.5
_BARE = re.compile(r"[\w.:+/@-]+", re.ASCII)


def install(settings: Settings) -> None:
    handler = _Writer()
    handler.setFormatter(_Json() if settings.log_format == "json" else _Text())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("ringd").setLevel(settings.log_level.upper())
    logging.getLogger("ringd.lifecycle").setLevel(logging.INFO)  # scripts wait for these lines


def flush() -> None:
    for handler in logging.getLogger().handlers:
        handler.flush()


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        pairs = (f"{name}={_quoted(str(value))}" for name, value in _fields(record).items())
        line = " ".join([self.formatTime(record), record.levelname, record.getMessage().rstrip(), *pairs])
        trace = self.formatException(record.exc_info).splitlines() if record.exc_info else ()
        return "\n  ".join(map(_printable, [line, *trace]))  # indented, so that no line of it looks like a record


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().rstrip(),
            **_fields(record),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    id = getattr(record, "request_id", None)
    return {**getattr(record, "fields", {}), **({"request_id": id} if id else {})}


def _quoted(value: str) -> str:
    return value if _BARE.fullmatch(value) else json.dumps(value, ensure_ascii=False)


def _printable(text: str) -> str:
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class _Writer(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._records: deque[logging.LogRecord] = deque()  # each stays until it is written
        self._dropped = 0
        self._wake = threading.Event()
        threading.Thread(target=self._write_for_ever, name="ringd-log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        if len(self._records) >= _BACKLOG:
            self._dropped += 1
            return
        if self._dropped:
            message, self._dropped = f"{self._dropped} lines were dropped, as the log was not being read", 0
            self._records.append(logging.LogRecord("ringd", logging.WARNING, "", 0, message, None, None))
        record.request_id = request_id.get()
        self._records.append(record)
        if not self._wake.is_set():
            self._wake.set()

    def flush(self) -> None:
        deadline = time.monotonic() + _FLUSH_SECONDS
        while self._records and time.monotonic() < deadline:
            time.sleep(0.005)

    def _write_for_ever(self) -> None:
        while self._wake.wait():
            time.sleep(_PAUSE)
            self._wake.clear()
            while count := min(len(self._records), _BATCH):
                self._write([self._records[index] for index in range(count)])
                for _ in range(count):
                    self._records.popleft()

    def _write(self, records: list[logging.LogRecord]) -> None:
        text = "".join(map(self._line, records)).encode(errors="backslashreplace")
        with contextlib.suppress(OSError):  # a closed pipe or a full disk
            while text:
                text = text[os.write(2, text) :]

    def _line(self, record: logging.LogRecord) -> str:
        try:
            return f"{self.format(record)}\n"
        except Exception:
            self.handleError(record)
            return ""
