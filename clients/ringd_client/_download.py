"""Reads a response's body. A large one goes from the socket straight into its final memory.

httpx hands a body over in pieces of 64 KiB, each copied three times, which is slower than the daemon sends.
"""

import socket

import httpx
import numpy as np

_LARGE = 8 << 20  # bytes, against which the connection that it costs is nothing


def read_body(response: httpx.Response) -> bytearray | memoryview:
    """The caller closes the response. httpx then drops a connection that was read behind its back."""
    pieces, connection = response.iter_bytes(), _plain_socket(response)
    size = int(response.headers.get("Content-Length", 0))
    if connection is None or size < _LARGE:
        gathered = bytearray()
        for piece in pieces:
            gathered += piece
        return gathered
    body, first = (np.empty(size, np.uint8).data, next(pieces))  # the first piece is all that httpx has buffered
    body[: len(first)], rest = first, body[len(first) :]
    try:
        while rest and (count := connection.recv_into(rest)):
            rest = rest[count:]
    except OSError as error:
        raise (httpx.ReadTimeout if isinstance(error, TimeoutError) else httpx.ReadError)(str(error)) from error
    if rest:
        raise httpx.ReadError(f"the answer ended {len(rest)} bytes short")
    return body


def _plain_socket(response: httpx.Response) -> socket.socket | None:
    """The socket, if the body lies on it just as it is."""
    coded = "Content-Encoding" in response.headers or "Transfer-Encoding" in response.headers
    stream = response.extensions.get("network_stream")
    return None if stream is None or coded or response.url.scheme != "http" else stream.get_extra_info("socket")
