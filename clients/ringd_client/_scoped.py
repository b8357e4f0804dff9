"""Makes a handle delete its resource when a `with` block ends."""

import os
from contextlib import suppress
from typing import Any, Self

from ._errors import NotFound, RingdError


class _Scoped:
    """Only the process that entered the block deletes, so a forked child that exits through it deletes nothing."""

    delete: Any
    _entered_by: int | None = None

    @property
    def _is_inherited(self) -> bool:
        return self._entered_by not in (None, os.getpid())


class Scoped(_Scoped):
    def __enter__(self) -> Self:
        self._entered_by = os.getpid()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if not self._is_inherited:
            with suppress(RingdError if failure else NotFound):
                self.delete()


class AsyncScoped(_Scoped):
    async def __aenter__(self) -> Self:
        self._entered_by = os.getpid()
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if not self._is_inherited:
            with suppress(RingdError if failure else NotFound):
                await self.delete()
