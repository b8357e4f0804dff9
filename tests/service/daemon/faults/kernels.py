"""Real faults, launched in an actor's place: on its stream on a GPU, and as its thread on the CPU."""

import ctypes
import threading
from pathlib import Path

from ringd_kernels.fdtd.actor import Actor

SOURCE = Path(__file__).with_name("faults.cu")
NAMES = "illegal_address", "hang"
UNMAPPED = 8


def install(faults):
    launch = Actor.launch

    def launch_or_fault(actor):
        program, backend = actor.plan.program, actor.device.backend
        if name := next(filter(faults.strikes, NAMES), None):
            fault = on_the_gpu if backend.description.backend == "cuda" else on_the_cpu
            program.launch = lambda: fault(name, program, backend)
        launch(actor)

    Actor.launch = launch_or_fault


def build():
    from ringd_kernels.cuda.compiler import Build

    return Build("cluster_probe.cu", prelude=SOURCE.read_text())  # an empty kernel, for a build needs one of ours


def on_the_gpu(name, program, backend):
    kernel = backend.module(build()).get_function(name)
    with backend.actor_stream:
        kernel((1,), (1,), ())


def on_the_cpu(name, program, backend):
    work = threading.Event().wait if name == "hang" else lambda: ctypes.memset(UNMAPPED, 0, 1)
    thread = threading.Thread(target=work, daemon=True)
    program.running = thread.is_alive
    thread.start()
