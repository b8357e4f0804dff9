"""Who gets the device next.

Each contender has an account of the time that it has held the device, and the one furthest behind goes next. A
command jumps the queue unless its contender is a whole turn ahead. The visit is charged like any other, so commands
buy promptness and never a larger share.
"""

from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

TURN = 0.05  # seconds
SHORTEST_TURN = 0.002  # so that launches never outweigh the work between them
_MOST_CREDIT = 1.5 * TURN


class Contender(Protocol):
    @property
    def has_commands(self) -> bool: ...

    @property
    def has_steps(self) -> bool: ...


C = TypeVar("C", bound=Contender)


class FairScheduler(Generic[C]):
    def __init__(self) -> None:
        self._served: dict[C, float] = {}

    def __iter__(self) -> Iterator[C]:
        return iter(list(self._served))  # a copy, since other threads read `busy`

    def add(self, contender: C) -> None:
        self._served[contender] = max(self._served.values(), default=0.0)

    def remove(self, contender: C) -> None:
        self._served.pop(contender, None)

    def charge(self, contender: C, seconds: float) -> None:
        """Account for a stay. Nobody falls far behind, so time spent idle earns next to no credit."""
        self._served[contender] += seconds
        floor = self._served[contender] - _MOST_CREDIT
        for other, served in self._served.items():
            self._served[other] = max(served, floor)

    @property
    def busy(self) -> int:
        """How many have work."""
        return len(self._waiting(None))

    def contested(self, resident: C | None) -> bool:
        return bool(self._waiting(resident))

    def successor(self, resident: C | None, held: float) -> C | None:
        """Who should take the device now from a `resident` that has `held` it for so many seconds."""
        waiting = self._waiting(resident)
        if not waiting:
            return None
        accounts = {contender: self._served[contender] for contender in waiting}
        if resident and _has_work(resident):
            accounts[resident] = self._served[resident] + held
        least = min(accounts.values())
        urgent = [contender for contender in waiting if contender.has_commands and accounts[contender] - least < TURN]
        first = min(urgent or waiting, key=accounts.__getitem__)
        if resident is None or resident not in accounts:
            return first
        return first if held >= SHORTEST_TURN and (urgent or accounts[resident] - least >= TURN / 2) else None

    def _waiting(self, resident: C | None) -> list[C]:
        return [other for other in self if other is not resident and _has_work(other)]


def _has_work(contender: Contender) -> bool:
    return contender.has_commands or contender.has_steps
