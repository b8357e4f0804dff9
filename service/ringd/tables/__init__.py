"""Reads users' tables of materials and positions, from JSON, CSV or Excel workbooks."""
