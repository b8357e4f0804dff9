"""The memory that the host and a resident kernel share, and its protocol."""
