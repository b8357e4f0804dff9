"""The ASGI middleware that every request passes through, in the server and in the fallback server.

It does not use FastAPI and is quick to import, since the supervisor uses it too.
"""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from ringd.settings import Settings

from .access_log import AccessLog, Observer
from .auth import SiteGuard, TokenGuard, canonical_origin
from .root_path import RootPath

_EXPOSED = (
    "Ringd-Step",
    "Ringd-Kernel",
    "Ringd-Warnings",
    "Location",
    "Retry-After",
    "Preference-Applied",
    "X-Request-Id",
)


def wrap(app: ASGIApp, settings: Settings, observer: Observer | None = None) -> ASGIApp:
    """Wrap an application in all the middleware, innermost first.

    CORS goes outside the token check, because a preflight carries no token and a page must be able to read a 401.
    """
    origins = [canonical_origin(origin) for origin in settings.allow_origins]
    if settings.token:
        app = TokenGuard(app, settings.token)
    if origins:
        app = CORSMiddleware(app, origins, allow_methods=["*"], allow_headers=["*"], expose_headers=_EXPOSED)
    app = SiteGuard(app, ["*"] if settings.token else settings.allow_hosts, origins)
    app = AccessLog(app, observer)
    return RootPath(app, settings.root_path) if settings.root_path else app
