"""The CPU backend's `BoxEngine`."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ringd_kernels.boxes.rooms import Boxes
from ringd_kernels.boxes.synthesis import FADE_SECONDS, SynthesisPlan
from ringd_kernels.buffers.array import Operand
from ringd_kernels.raytracing.request import BIN_SECONDS
from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.cancellation import on_threads

from .images import ImageSums
from .late_sound import LateSounds
from .rays import trace_box
from .spectrogram import Spectrograms


class CpuBoxEngine:
    def trace(self, boxes: Boxes, bins: int) -> Float32Array:
        return np.array(on_threads(lambda number: trace_box(boxes, number, bins, 0), range(len(boxes.rooms))))

    def render(self, boxes: Boxes, plan: SynthesisPlan, target: Operand, rows: NDArray[np.intp]) -> None:
        spectrograms, image_sums, late_sounds = Spectrograms(plan), ImageSums(plan), LateSounds(plan)
        size, kept = int(plan.whole["size"][0]), plan.lowpasses.shape[1]
        times = np.arange(plan.samples) / plan.rate

        def render_room(number: int) -> None:
            room, microphones = boxes.rooms[number], boxes.microphones[number]
            energy, images = trace_box(boxes, number, plan.bins, plan.image_order), image_sums.of(boxes, number)
            offsets = microphones["position"] - room["source"]
            spectra = images[2], late_sounds.spectra(room["seed"], offsets, spectrograms.rays(energy), images)
            lowpasses = plan.lowpasses[microphones["lowpass"]]
            early, late = (fft.irfft(each[:, :kept] * lowpasses, size)[:, : plan.samples] for each in spectra)
            first_rays = energy[:, plan.nearest].any(axis=1).argmax(axis=1) * BIN_SECONDS
            starts = np.maximum(first_rays, microphones["distance"] / plan.sound_speed)[:, None]
            rising = slice(int((starts.max() + FADE_SECONDS) * plan.rate) + 1)
            late[:, rising] *= np.sin(np.pi / 2 * ((times[rising] - starts) / FADE_SECONDS).clip(0, 1))
            target[int(rows[number])] = early + late

        on_threads(render_room, range(len(rows)))
