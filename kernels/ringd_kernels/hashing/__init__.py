"""SHA-256 in batches, and Merkle trees. A backend supplies a `Hasher`; all the rest is written once, here."""
