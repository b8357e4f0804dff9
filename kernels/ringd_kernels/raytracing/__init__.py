"""The geometric solver's host side: scenes, image sources, and the interface that each backend's tracer implements."""
