"""Media types: the one that a request has, and the one that it asks for."""

from fastapi import Request

from ringd.errors import UnsupportedMedia

JSON = "application/json"
NPY = "application/x-npy"
PNG = "image/png"
RAW = "application/octet-stream"


def require_content_type(request: Request, *known: str) -> str:
    """Which of the `known` types the body has. One that does not say is taken to have the first."""
    given = request.headers.get("content-type", known[0]).partition(";")[0].strip().lower()
    if given not in known:
        raise UnsupportedMedia(f"Content-Type is {given[:80]!r}, and should be {' or '.join(known)}")
    return given


def preferred(request: Request, *offered: str) -> str:
    """The offered type that `Accept` rates highest; the first, unless another is rated above it."""
    ratings: dict[str, float] = {}
    for entry in request.headers.get("accept", "").lower().split(","):
        name, *parameters = (part.strip() for part in entry.split(";"))
        quality = next((parameter[2:] for parameter in parameters if parameter.startswith("q=")), "1")
        ratings[name] = float(quality) if quality.replace(".", "", 1).isdecimal() else 1.0

    def rating(media_type: str) -> tuple[float, int]:
        patterns = media_type, f"{media_type.partition('/')[0]}/*", "*/*"
        return next(
            ((ratings[name], -vagueness) for vagueness, name in enumerate(patterns) if name in ratings),
            (0, 0),
        )

    return max(offered, key=lambda media_type: rating(media_type) if rating(media_type)[0] else (0, 0))
