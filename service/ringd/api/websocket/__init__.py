"""A simulation's WebSocket: commands in; events, samples and slices out."""
