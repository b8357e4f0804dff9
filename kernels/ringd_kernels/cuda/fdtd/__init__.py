"""The FDTD actor on a card. `actor.cu` is the place to start reading."""
