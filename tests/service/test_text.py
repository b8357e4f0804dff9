"""Users' files decode in whichever encoding their program saved them."""

import codecs

import pytest

from ringd.text import decode

TEXT = "usemtl Décor “œ” 5 €\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_reads_as_it_was_written(encoding):
    assert decode(TEXT.encode(encoding)) == TEXT


def test_big_endian_utf16_is_known_by_its_byte_order_mark():
    assert decode(codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be")) == TEXT


def test_bytes_that_windows_1252_lacks_are_kept_apart():
    assert decode(b"D\xe9cor \x81 \x8d") == "Décor \x81 \x8d"


@pytest.mark.parametrize("data", [b"", codecs.BOM_UTF8])
def test_an_empty_file_is_empty_text_and_logs_nothing(data, caplog):
    assert decode(data) == ""
    assert not caplog.records
