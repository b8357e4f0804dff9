"""`ringd response`: from a mesh and two tables to WAV files, a table of room parameters and a report."""

from .command import response

__all__ = ["response"]
