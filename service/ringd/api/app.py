"""The application: its routes, and what stands around them."""

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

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
    simulations,
    streams,
    system,
)
from .guard import Guard, canonical_origin


def create_app(registry: Registry, settings: Settings) -> FastAPI:
    app = FastAPI(
        title="ringd",
        version=__version__,
        summary="FDTD acoustics on a resident GPU kernel.",
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.registry = registry
    for module in (system, simulations, streams, results, meshes, responses, hashes, merkle, fft, buffers, jobs, page):
        app.include_router(module.router)
    problems.install(app)
    origins = [canonical_origin(origin) for origin in settings.allow_origins]
    if origins:
        exposed = ["Ringd-Step", "Ringd-Kernel", "Location", "Retry-After", "Preference-Applied"]
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=exposed,
        )
    app.add_middleware(Guard, hosts=settings.allow_hosts, origins=origins)
    return app
