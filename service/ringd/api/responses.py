"""Routes that start an impulse response and read its results."""

from .routing import new_router

router = new_router("/v1", "responses")
