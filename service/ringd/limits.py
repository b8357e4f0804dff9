"""The limits that requests are held to. `GET /v1/info` shows them."""

from ringd_client.models.simulations import MAX_RECEIVERS
from ringd_kernels import host
from ringd_kernels.grid import MAX_QUADS, QUAD
from ringd_kernels.protocol import MAX_RUNS, MAX_SOURCES

JSON_BYTES = 16 << 20
BATCH_BYTES = host.memory_total() // 2  # of the host's memory, for the arrays of all batches together
STALL_SECONDS = 60  # for which a body may send nothing
SIMULATIONS = 1024
BUFFERS = 4096
JOBS = 1024
UNFINISHED_BATCHES = 256
PENDING_COMMANDS = 4096  # of one simulation
SIGNAL_STEPS = 1 << 24  # of a `samples` signal, once it is resampled
EVENT_BACKLOG = 1024  # of one subscriber

PUBLISHED = {
    "json_bytes": JSON_BYTES,
    "batch_bytes": BATCH_BYTES,
    "simulations": SIMULATIONS,
    "buffers": BUFFERS,
    "jobs": JOBS,
    "unfinished_batches": UNFINISHED_BATCHES,
    "cells": MAX_QUADS * QUAD,
    "receivers": MAX_RECEIVERS,
    "sources": MAX_SOURCES,
    "signal_steps": SIGNAL_STEPS,
    "unfinished_runs": MAX_RUNS,
    "pending_commands": PENDING_COMMANDS,
    "event_backlog": EVENT_BACKLOG,
}
