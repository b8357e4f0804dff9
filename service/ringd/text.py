"""A user's file as text."""


def decode(text: bytes) -> str:
    """No mesh or table states its encoding, and programs on Windows write their own."""
    try:
        return text.decode("utf-16" if text.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeDecodeError:
        return text.decode("cp1252", errors="replace")
