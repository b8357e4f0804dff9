"""Makes an error or a warning name the room of a batch that caused it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ringd.errors import ApiError, as_api_error
from ringd_client.models import RoomSpec
from ringd_kernels.errors import BadInput, TooLarge

_FIELD = re.compile(rf"({'|'.join(RoomSpec.model_fields)})\b|\S+ is not a known field")


def in_room(index: int, message: str) -> str:
    """Make a message start with its room, as in `rooms[17].source: ...`."""
    return f"rooms[{index}]{'.' if _FIELD.match(message) else ': '}{message}"


def of_room(index: int, error: ApiError) -> ApiError:
    return type(error)(in_room(index, error.detail.removeprefix("the body: ")), error.code)


@contextmanager
def naming(index: int) -> Iterator[None]:
    try:
        yield
    except (ApiError, BadInput, TooLarge) as error:
        raise of_room(index, as_api_error(error)) from None
