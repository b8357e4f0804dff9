"""Limits that are low enough to reach, and requests that are sent a byte at a time if need be."""

import socket
from http.client import HTTPResponse

import httpx

KiB, MiB = 1 << 10, 1 << 20
LIMITS = {
    "header_bytes": 4 * KiB,
    "header_seconds": 3,
    "stall_seconds": 3,
    "json_bytes": 64 * KiB,
    "json_depth": 8,
    "mesh_bytes": 4 * KiB,
    "mesh_triangles": 2,
    "sofa_bytes": 32 * KiB,
    "simulations": 2,
    "meshes": 1,
    "sofas": 1,
    "buffers": 2,
    "jobs": 2,
    "unfinished_batches": 4,
    "sources": 2,
    "receivers": 64,
    "signal_steps": 100,
    "subscribers": 2,
    "event_backlog": 64,
    "batch_bytes": 48 * MiB,
}


def connect(http):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * KiB)
    connection.settimeout(60)
    connection.connect((http.base_url.host, http.base_url.port))
    return connection


def begin(http, request, body=b"", **headers):
    """A connection on which a request such as `GET /` has been sent, with as much of its body as is given."""
    lines = [f"{request} HTTP/1.1", "Host: localhost", *(f"{k.replace('_', '-')}: {v}" for k, v in headers.items())]
    connection = connect(http)
    connection.sendall("\r\n".join([*lines, "", ""]).encode() + body)
    return connection


def read_response(connection):
    with connection, HTTPResponse(connection) as response:
        response.begin()
        return httpx.Response(response.status, headers=response.getheaders(), content=response.read())
