"""A batch that was sent with `Prefer: respond-async`."""

from datetime import datetime

from pydantic import Field

from ._base import Reply

__all__ = ["JobInfo"]


class JobInfo(Reply):
    id: str
    state: str = Field(description="`queued`, `running`, `completed` or `failed`.")
    route: str
    device: str
    expires_at: datetime = Field(description="When it is dropped. The time starts anew when its work ends.")
    error: str | None = Field(None, description="Why it `failed`; its result is the whole problem.")
