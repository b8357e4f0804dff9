"""A bare FastAPI WebSocket echo: the floor under the daemon's `ping`."""

import socket
import sys

import uvicorn
from fastapi import FastAPI, WebSocket

app = FastAPI()


@app.websocket("/")
async def echo(peer: WebSocket) -> None:
    await peer.accept()
    async for message in peer.iter_json():
        await peer.send_json(message)


if __name__ == "__main__":
    listener = socket.socket(fileno=int(sys.argv[1]))
    uvicorn.Server(uvicorn.Config(app, log_level="error", ws_per_message_deflate=False)).run([listener])
