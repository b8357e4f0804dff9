"""What every request passes through, whether the server or the supervisor's stand-in answers it.

It is all plain ASGI and light to import, since the supervisor uses it too.
"""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from ringd.settings import Settings

from .access_log import Observer, Tracing
from .auth import SiteGuard, TokenGuard, canonical_origin
from .root_path import Prefix

_EXPOSED = "Ringd-Step", "Ringd-Kernel", "Location", "Retry-After", "Preference-Applied", "X-Request-Id"


def wrap(app: ASGIApp, settings: Settings, observer: Observer | None = None) -> ASGIApp:
    """From the inside out. A preflight carries no token, and a page must be able to read its 401."""
    origins = [canonical_origin(origin) for origin in settings.allow_origins]
    if settings.token:
        app = TokenGuard(app, settings.token)
    if origins:
        app = CORSMiddleware(app, origins, allow_methods=["*"], allow_headers=["*"], expose_headers=_EXPOSED)
    app = SiteGuard(app, ["*"] if settings.token else settings.allow_hosts, origins)
    app = Tracing(app, observer)
    return Prefix(app, settings.root_path) if settings.root_path else app
