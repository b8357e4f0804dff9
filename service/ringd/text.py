"""Decodes users' text files, such as meshes and tables, which do not state their encoding."""

import logging

from bs4 import UnicodeDammit

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of undecodable characters in an empty file


def decode(data: bytes, encoding: str | None = None, *, legacy: str | None = None) -> str:
    """Decode a file in `encoding`, which raises `UnicodeError` if it does not fit.

    Without one, the file's byte order mark decides, or else the first that fits of UTF-8, the `legacy` encoding,
    Windows-1252 and Latin-1.
    """
    if encoding:
        return data.decode(encoding).removeprefix("\ufeff")
    text = UnicodeDammit(data, user_encodings=["utf-8", legacy or "utf-8", "windows-1252", "latin-1"]).unicode_markup
    assert text is not None  # Latin-1 decodes any bytes
    return text


def check_encoding(name: str) -> None:
    """Raise `UnicodeError` unless Python has a text codec of this name."""
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise UnicodeError(f"{name!r:.80} is not the name of a text codec, such as gbk, shift_jis or cp1251") from None
