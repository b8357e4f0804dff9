"""The limits that are compiled into the FDTD kernels."""

MAX_STEP = 2**53 - 1  # the largest integer that JSON clients hold exactly
MAX_RUNS = 128  # unfinished at once; each reserves a slot of the event ring for its last event
MAX_SOURCES = 256
MAX_BRANCHES = 10  # that the walls of a scene share
MAX_WEIGHTS = 13  # its branches and its networks together; with more, a `WallKind` would outgrow a line of the cache
MAX_RESONATORS = 190  # its branches, and the heads and tanks of all its networks
