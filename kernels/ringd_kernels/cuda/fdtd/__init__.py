"""The FDTD actor on a GPU. `actor.cu` is the place to start reading."""
