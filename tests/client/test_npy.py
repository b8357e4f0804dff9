import ast
import io

import numpy as np
import pytest
from numpy.lib import format as npy

from ringd_client import ProtocolError, _npy

ARRAYS = [
    np.float32(3),
    np.zeros((0, 3), np.uint8),
    np.arange(5, dtype=">i8"),
    np.array([True, False]),
    np.asfortranarray(np.arange(24).reshape(2, 3, 4) * 1j),
]


def saved(*arrays, version=(1, 0)):
    file = io.BytesIO()
    for array in arrays:
        npy.write_array(file, np.asarray(array), version)
    return bytearray(file.getvalue())


@pytest.mark.parametrize("version", [(1, 0), (2, 0)])
def test_arrays_are_decoded_without_ast_which_is_not_thread_safe(monkeypatch, version):
    monkeypatch.delattr(ast, "literal_eval")
    for decoded, array in zip(_npy.decode(saved(*ARRAYS, version=version)), ARRAYS, strict=True):
        np.testing.assert_array_equal(decoded, array, strict=True)


@pytest.mark.parametrize(
    "body",
    [b"<html>Bad gateway</html>", saved([])[:100], saved([1.0])[:-1], saved(["a"]), saved(1.0).replace(b"f8", b"f7")],
)
def test_anything_else_is_a_protocol_error(body):
    with pytest.raises(ProtocolError, match=r"not a \.npy array"):
        _npy.decode(body)
