"""Requests as a client without our library would make them."""

from tests import wire

JSON, NPY, RAW = "application/json", "application/x-npy", "application/octet-stream"


def npy(*arrays) -> dict:
    """Keywords for `httpx.post`."""
    return {"content": wire.npy(*arrays), "headers": {"Content-Type": NPY}}


def npy_declaring(*shape: int) -> dict:
    """A header with no data behind it."""
    return {"content": wire.npy_header(shape), "headers": {"Content-Type": NPY}}


def raw(content) -> dict:
    return {"content": content, "headers": {"Content-Type": RAW}}


def accepting(media_type: str, request: dict) -> dict:
    return {**request, "headers": {**request.get("headers", {}), "Accept": media_type}}
