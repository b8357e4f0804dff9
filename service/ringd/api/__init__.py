"""The HTTP and WebSocket API, and the only package that imports FastAPI."""
