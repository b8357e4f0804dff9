"""The geometric part of a response: planning its rays, tracing them in slices, and storing what they gave."""
