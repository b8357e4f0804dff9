"""Meshes and built-in materials."""


class MeshesOperations:
    pass
