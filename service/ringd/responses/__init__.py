"""Impulse responses: computing them, storing them and reading their results."""
