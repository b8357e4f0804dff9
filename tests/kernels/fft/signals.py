"""Random arrays, and how close a transform must come to the truth."""

import numpy as np


def noise(shape, dtype, seed=0):
    dtype, generator = np.dtype(dtype), np.random.default_rng(seed)
    if dtype.kind in "biu":
        return generator.integers(0, 2 if dtype.kind == "b" else 100, shape).astype(dtype)
    values = generator.standard_normal(shape)
    return np.asarray(values + 1j * generator.standard_normal(shape) if dtype.kind == "c" else values, dtype)


def planes(pairs):
    return np.stack([pairs.real, pairs.imag], axis=-2)


def assert_close(got, expected):
    """The same form, and nowhere further off than rounding explains."""
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind not in "fc":
        assert np.array_equal(got, expected)
    elif expected.size:
        assert np.abs(got - expected).max() <= 32 * np.finfo(got.dtype).eps * np.abs(expected).max()
