"""Makes an error name the room of a batch that caused it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ringd.errors import ApiError, as_api_error
from ringd_client.models import RoomSpec
from ringd_kernels.errors import BadInput, TooLarge

_FIELD = re.compile(rf"({'|'.join(RoomSpec.model_fields)})\b|\S+ is not a known field")


def of_room(index: int, error: ApiError) -> ApiError:
    """Return an error whose detail starts with the room, as in `rooms[17].source: ...`."""
    detail = error.detail.removeprefix("the body: ")
    is_field = _FIELD.match(detail)
    return type(error)(f"rooms[{index}]{'.' if is_field else ': '}{detail}", error.code)


@contextmanager
def naming(index: int) -> Iterator[None]:
    try:
        yield
    except (ApiError, BadInput, TooLarge) as error:
        raise of_room(index, as_api_error(error)) from None
