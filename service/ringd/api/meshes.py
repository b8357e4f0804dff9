"""Routes that take meshes and list the built-in materials."""

from .routing import new_router

router = new_router("/v1", "rooms")
