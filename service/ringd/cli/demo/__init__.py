"""`ringd demo`: the example room, from starting a daemon to a report, a picture and a sound."""

from .command import demo

__all__ = ["demo"]
