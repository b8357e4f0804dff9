"""The host's side of the wave solver."""
