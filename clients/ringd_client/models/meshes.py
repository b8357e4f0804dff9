"""Meshes: the shapes of real rooms."""

__all__: list[str] = []
