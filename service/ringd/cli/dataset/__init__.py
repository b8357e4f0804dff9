"""`ringd dataset`, which writes the impulse responses of random rooms."""

from .command import dataset

__all__ = ["dataset"]
