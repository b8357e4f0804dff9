"""One device: its thread, its memory and its schedule."""
