"""Readers of mesh files. They run in a process of their own: see `geometry/importer.py`."""
