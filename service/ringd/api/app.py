"""The application: its routes and their schema. `edge` stands around it."""

from typing import Any

from fastapi import FastAPI

from .. import __version__
from ..registry import Registry
from ..settings import Settings
from . import (
    buffers,
    fft,
    hashes,
    jobs,
    merkle,
    meshes,
    page,
    problems,
    responses,
    results,
    schema,
    simulations,
    streams,
    system,
)


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if not self.openapi_schema:
            schema.complete(super().openapi(), has_token=self.state.has_token)
        return super().openapi()


def create_app(registry: Registry, settings: Settings) -> FastAPI:
    app = _Application(
        title="ringd",
        version=__version__,
        summary="FDTD acoustics on a resident GPU kernel.",
        docs_url=None,  # `page` serves it, without a CDN
        description=schema.DESCRIPTION,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.registry, app.state.has_token = registry, bool(settings.token)
    for module in (system, simulations, streams, results, meshes, responses, hashes, merkle, fft, buffers, jobs, page):
        app.include_router(module.router)
    problems.install(app)
    return app
