"""Reads users' tables of materials and positions, from JSON or from the CSV that spreadsheets save."""
