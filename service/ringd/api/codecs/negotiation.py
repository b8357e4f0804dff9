"""Content negotiation: checks a request's `Content-Type`, and chooses a response's type from `Accept`."""

import re
from functools import lru_cache

import mimeparse
from fastapi import Request

from ringd.errors import UnsupportedMedia

JSON = "application/json"
NPY = "application/x-npy"
PNG = "image/png"
RAW = "application/octet-stream"

# mimeparse raises on an entry that is not type/subtype, and takes quadratic time over an entry's parameters.
_MEDIA_RANGE = re.compile(r"\s*[\w.+*-]+/[\w.+*-]+\s*(;.{0,256})?")


def require_content_type(request: Request, *known: str) -> str:
    """Return the body's media type, which must be one of `known`. Without a `Content-Type` it is the first."""
    given = request.headers.get("content-type", known[0]).partition(";")[0].strip().lower()
    if given not in known:
        raise UnsupportedMedia(f"Content-Type is {given[:80]!r}, and should be {' or '.join(known)}")
    return given


def preferred(request: Request, *offered: str) -> str:
    """Return the offered type that `Accept` rates highest, ignoring its malformed entries.

    The earlier offer wins a tie, and the first is the default. If `Accept` repeats a type, its last rating counts.
    """
    return _best_match(request.headers.get("accept", ""), offered)


@lru_cache(maxsize=64)
def _best_match(accept: str, offered: tuple[str, ...]) -> str:
    ranges = filter(_MEDIA_RANGE.fullmatch, reversed(accept.lower().split(",")))
    best: str = mimeparse.best_match(offered[::-1], ",".join(ranges))
    return best or offered[0]
