"""From what a user says of a room to the scene that the kernels step."""
