"""Requests as a client without our library would make them."""

import io

import numpy as np

JSON, NPY, RAW = "application/json", "application/x-npy", "application/octet-stream"


def npy(*arrays) -> dict:
    """Keywords for `httpx.post`."""
    body = io.BytesIO()
    for array in arrays:
        np.save(body, array)
    return {"content": body.getvalue(), "headers": {"Content-Type": NPY}}


def npy_claiming(*shape: int) -> dict:
    """A header with no data behind it."""
    body = io.BytesIO()
    np.lib.format.write_array_header_1_0(body, {"descr": "|u1", "fortran_order": False, "shape": shape})
    return {"content": body.getvalue(), "headers": {"Content-Type": NPY}}


def raw(content) -> dict:
    return {"content": content, "headers": {"Content-Type": RAW}}


def accepting(media_type: str, request: dict) -> dict:
    return {**request, "headers": {**request.get("headers", {}), "Accept": media_type}}
