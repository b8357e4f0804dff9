"""Batched SHA-256 and Merkle trees. Each backend provides a `Hasher`, and the rest is written once, here."""
