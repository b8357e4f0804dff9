"""Decodes users' text files, such as meshes and tables, which do not state their encoding."""

import logging

from bs4 import UnicodeDammit

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of undecodable characters in an empty file


def decode(data: bytes) -> str:
    """Decode a file by its byte order mark, or else as the first of UTF-8, Windows-1252 and Latin-1 that fits."""
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup
    assert text is not None  # Latin-1 decodes any bytes
    return text
