"""`ringd bench`."""

from .command import bench

__all__ = ["bench"]
