"""Serves the web page and the API reference. All their files come from installed packages."""

from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

_FILES = StaticFiles(packages=[("ringd", "web"), ("fastapi_swagger", "resources")])
_EXAMPLE = str(files("ringd") / "example" / "studio.obj")  # importing `ringd.example` would parse its tables
_METHODS = ["GET", "HEAD"]
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # or an upgrade could mix old modules with new ones
}


@router.api_route("/", methods=_METHODS)
async def get_page(request: Request) -> Response:
    return await get_file("index.html", request)


@router.api_route("/docs", methods=_METHODS)
async def get_reference(request: Request) -> Response:
    return await get_file("reference.html", request)


@router.api_route("/favicon.ico", methods=_METHODS)
async def get_icon(request: Request) -> Response:
    return await get_file("icon.svg", request)


@router.api_route("/static/example/studio.obj", methods=_METHODS)
async def get_example() -> Response:
    return FileResponse(_EXAMPLE, headers=_HEADERS, media_type="model/obj")


@router.api_route("/static/{path:path}", methods=_METHODS)
async def get_file(path: str, request: Request) -> Response:
    response = await _FILES.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response
