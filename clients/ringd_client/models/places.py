"""Where a simulation's sources and receivers are."""

from pydantic import Field

from ._base import Reply
from .direction import Vector, optional

__all__ = ["Place", "Places"]


class Place(Reply):
    """A source or a receiver."""

    name: str
    position: tuple[float, float, float] = Field(description="The centre of the cells that it is spread over.")
    facing: Vector | None = optional("Its front, if it has a direction.")


class Places(Reply):
    """As they are now. One that is moving is given at its destination."""

    sources: list[Place]
    receivers: list[Place]
