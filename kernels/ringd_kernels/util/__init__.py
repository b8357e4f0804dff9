"""Helpers that know of no device and no solver."""
