"""`ringd demo`: a pulse in a room, from starting a daemon to a picture and a WAV file."""

from .command import demo

__all__ = ["demo"]
