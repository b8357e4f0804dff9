"""`ringd response`: from a room and its tables to WAV files, room parameters and a report."""

from .command import response
from .listings import materials, surfaces

__all__ = ["materials", "response", "surfaces"]
