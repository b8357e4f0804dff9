"""Streams of samples and slices from a live room."""

__all__: list[str] = []
