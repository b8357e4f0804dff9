"""Runs each part of a live room's high band once, so that no run has to wait for an import or a compiler."""

import threading
from dataclasses import replace

import numpy as np

from ringd.direction.patterns import OMNI
from ringd.rooms.room import Room
from ringd_kernels.raytracing.plane_waves import mix_plane_waves
from ringd_kernels.raytracing.tracer import Tracer

from .acoustics import Acoustics
from .convolver import Convolver, Fade
from .filters import FilterMaker
from .playback import Playback
from .setting import Pose, Setting, Surfaces
from .tracing import RayFinder

_RAYS, _SECONDS = 200, 0.05


def rehearse(acoustics: Acoustics, room: Room, surfaces: Surfaces, tracer: Tracer) -> None:
    """Trace, filter and convolve a tiny response. This takes milliseconds, or half a minute if Numba must compile."""
    crossover, spec = acoustics.crossover, acoustics.spec
    crossover.for_kernel(np.zeros(1, np.float32), crossover.rate, 0)
    if not spec.receivers:
        return
    brief = replace(acoustics, spec=spec.model_copy(update={"rays": _RAYS, "image_order": 1}), seconds=_SECONDS)
    pose = Pose.of(spec.receivers[0], room)
    setting = Setting(surfaces, pose, (pose,))
    rays = RayFinder(brief, OMNI, tracer, threading.Event()).trace_once(setting)
    filters = FilterMaker(brief, "", OMNI, tracer.cores).make(setting, rays)
    output = np.zeros((len(filters[0]), crossover.block), np.float32)
    Convolver(crossover, 0).add(output, 0, Playback(), [Fade(0, filters)], final=True)
    # The few rays may have missed the receiver.
    mix_plane_waves(np.zeros((1, 1, 1), np.complex64), np.zeros((1, 1, 1), np.float32), np.zeros(1, np.int64), [0])
