"""Builds the FastAPI application from its routes. `ringd.middleware` wraps it."""

from typing import Any

from fastapi import FastAPI

from ringd import __version__
from ringd.settings import Settings

from . import openapi, problems
from .routes import (
    auralization,
    buffers,
    convolution,
    events,
    fft,
    fields,
    hashes,
    impulse_responses,
    jobs,
    merkle,
    meshes,
    results,
    rooms,
    simulations,
    sofas,
    system,
    web,
)
from .state import ServerState


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if not self.openapi_schema:
            openapi.complete(super().openapi(), has_token=self.state.has_token)
        return super().openapi()


def create_app(state: ServerState, settings: Settings) -> FastAPI:
    app = _Application(
        title="ringd",
        version=__version__,
        summary="Room acoustics by waves and rays, and batches of hashes and FFTs.",
        docs_url=None,  # `routes.web` serves it, without a CDN
        description=openapi.DESCRIPTION,
        redoc_url=None,
    )
    app.state.server, app.state.has_token = state, bool(settings.token)
    for module in (
        system,
        simulations,
        events,
        fields,
        meshes,
        sofas,
        impulse_responses,
        rooms,
        results,
        auralization,
        hashes,
        merkle,
        fft,
        convolution,
        buffers,
        jobs,
        web,
    ):
        app.router.routes += module.router.routes  # `include_router` makes a batch request a fifth slower
    problems.install(app)
    return app
