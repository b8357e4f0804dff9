"""Meshes and materials, which no solver owns."""
