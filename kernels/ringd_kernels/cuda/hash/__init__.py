"""SHA-256 and Merkle trees on a GPU."""
