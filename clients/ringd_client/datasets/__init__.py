"""Random rooms and their impulse responses, as training data."""

from ._dataset import RoomDataset

__all__ = ["RoomDataset"]
