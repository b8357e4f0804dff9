"""Helpers that depend on no device and no solver."""
