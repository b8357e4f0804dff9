"""Long JSON is parsed in chunks, and reads just as it would whole."""

import asyncio
import json
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringd.api.codecs import json_body
from ringd.errors import Malformed

TEXT = st.text('[]{},:"\\ aé', max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(TEXT, inner, max_size=5),
    max_leaves=20,
)
CHUNK_SIZES = st.integers(1, 24)


def parse(text, chunk_bytes):
    with mock.patch.object(json_body, "CHUNK_BYTES", chunk_bytes):
        return asyncio.run(json_body.parse_document(text, 64))


@given(VALUES, st.sampled_from([None, 0, 3]), st.booleans(), CHUNK_SIZES)
def test_a_text_reads_the_same_wherever_it_is_cut(value, indent, escaped, chunk_bytes):
    assert parse(json.dumps(value, indent=indent, ensure_ascii=escaped), chunk_bytes) == value


@given(VALUES, st.data(), CHUNK_SIZES)
def test_a_damaged_text_is_rejected_just_when_python_rejects_it(value, data, chunk_bytes):
    text = json.dumps([value, value], ensure_ascii=False)
    at = data.draw(st.integers(0, len(text)))
    text = text[:at] + data.draw(st.sampled_from(["", *'[]{},:"\\ 1'])) + text[at + data.draw(st.integers(0, 1)) :]
    try:
        expected = json.loads(text)
    except ValueError:
        with pytest.raises(Malformed):
            parse(text, chunk_bytes)
    else:
        assert parse(text, chunk_bytes) == expected


@pytest.mark.parametrize("member", ["0", "[]", '{"a": [1.5, "b"]}'])
async def test_the_loop_has_a_round_for_each_chunk(member):
    text, rounds = f'{{"values": [{",".join([member] * 100_000)}]}}', 0
    parsing = asyncio.create_task(json_body.parse_document(text, 64))
    while not parsing.done():
        rounds += 1
        await asyncio.sleep(0)
    assert parsing.result() == json.loads(text)
    assert rounds >= len(text) // json_body.CHUNK_BYTES
