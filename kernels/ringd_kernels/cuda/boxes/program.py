"""The build of the kernels for many boxes, and the layouts that they share with the host."""

from typing import Any

import numpy as np

from ringd_kernels.boxes import synthesis
from ringd_kernels.boxes.rooms import BOX, MAX_BOX_RECEIVERS, MICROPHONE, Boxes
from ringd_kernels.boxes.synthesis import SUB_BAND, TONE, SynthesisPlan
from ringd_kernels.raytracing.placement import QUADRATURE
from ringd_kernels.raytracing.plan import MIN_STEP, SILENCE
from ringd_kernels.raytracing.request import BIN_SECONDS
from ringd_kernels.util.intmath import ceil_div, round_up
from ringd_kernels.util.structs import header, struct

from ..compiler import INT128, Build

KERNELS = "trace_boxes", "weigh_boxes", "synthesise_boxes"
RAY_THREADS = 128
SYNTHESIS_THREADS, SYNTHESIS_BLOCKS_PER_SM = 512, 2

JOB = struct(
    "BoxJob",
    rooms="const Box*",
    microphones="const Microphone*",
    reflectance="const double*",
    scattering="const double*",
    low_bands="const float2*",
    quadrature="const float*",  # (directions, 3), evenly spread
    sums="u64*",  # (slots, bands, bins) for a launch's channels; zero between launches
    energy="float*",  # the same, in units of the free field at 1 m
    directions="u32",
    receivers="u32",
    bands="u32",
    bins="u32",
    low_bins="u32",
    image_order="u32",
)
_PARTS = "trend detail fitted traced at_nodes amplitudes times delays early late values spare waves images aims"
PARTS = struct("Parts", align=4, **dict.fromkeys(_PARTS.split(), "u32"))  # offsets within a block's scratch memory
PLAN = struct(
    "Plan",
    # The fields of `SynthesisPlan`.
    rate="double",
    duration="double",
    period="double",
    sound_speed="double",
    images="const int*",
    nearest="const int*",
    nodes="const Tone*",
    filters="const double*",
    tones="const Tone*",
    sub_bands="const SubBand*",
    windows="const float*",
    band_of_sample="const int*",
    band_of_bin="const int*",
    whole="const SubBand*",
    lowpasses="const float2*",
    crossovers="const float2*",
    lags="const float*",
    samples="u32",
    # Their lengths.
    image_count="u32",
    levels="u32",
    node_count="u32",
    tone_count="u32",
    wave_count="u32",
    overlap="u32",
    passes="u32",
    whole_passes="u32",
    # The memory.
    parts="Parts",
    scratch_bytes="u64",  # of one block
    scratch="char*",
    output="float*",  # (slots, samples)
)

_CONSTANTS: dict[str, Any] = {
    "RAY_THREADS": RAY_THREADS,
    "SYNTHESIS_THREADS": SYNTHESIS_THREADS,
    "SYNTHESIS_BLOCKS_PER_SM": SYNTHESIS_BLOCKS_PER_SM,
    "MAX_BOX_RECEIVERS": MAX_BOX_RECEIVERS,
    "BIN_SECONDS": BIN_SECONDS,
    "MIN_STEP": f"{MIN_STEP}f",
    "SILENCE": f"{SILENCE}f",
    **{name: getattr(synthesis, name) for name in ("TREND_BINS", "STRIDE", "FIT_ROUNDS", "MAX_CORRECTION")},
    **{name: getattr(synthesis, name) for name in ("ROUNDS", "SMOOTHING", "MAX_CREST", "FADE_SECONDS", "COINCIDENT")},
}
BUILD = Build(
    "boxes/boxes.cu",
    prelude=header([BOX, MICROPHONE, TONE, SUB_BAND, JOB, PARTS, PLAN], [], _CONSTANTS),
    flags=("-std=c++17", "--ftz=true", "--prec-sqrt=false", "--prec-div=false", INT128),
)


def job_fields(boxes: Boxes, bins: int, image_order: int) -> dict[str, Any]:
    """Return the fields of `JOB` that the host fills in. Arrays are to be uploaded."""
    return boxes._asdict() | {
        "quadrature": QUADRATURE.astype(np.float32),
        "directions": len(QUADRATURE),
        "receivers": boxes.microphones.shape[1],
        "bands": boxes.bands,
        "bins": bins,
        "low_bins": boxes.low_bands.shape[2],
        "image_order": image_order,
    }


def plan_fields(plan: SynthesisPlan) -> dict[str, Any]:
    """Return the fields of `PLAN` that the host fills in. Arrays are to be uploaded."""
    levels, images, waves = len(plan.nearest), len(plan.images), len(plan.windows)
    times, longest = ceil_div(plan.bins, synthesis.STRIDE), max(waves, int(plan.whole["size"][0]))
    words = {  # of eight bytes, in each part
        **dict.fromkeys(("trend", "detail"), levels * plan.bins),
        **dict.fromkeys(("fitted", "traced"), levels * times),
        "at_nodes": len(plan.nodes) * times,
        "amplitudes": levels * images,
        **dict.fromkeys(("times", "delays"), images),
        **dict.fromkeys(("early", "late"), len(plan.tones)),
        **dict.fromkeys(("values", "spare"), longest),
        **dict.fromkeys(("waves", "images", "aims"), waves),
    }
    *offsets, end = np.cumsum([0, *(round_up(8 * words[part], 128) for part in PARTS.declarations)]).tolist()
    return {name: value for name, value in vars(plan).items() if name in PLAN.declarations} | {
        "image_count": images,
        "levels": levels,
        "node_count": len(plan.nodes),
        "tone_count": len(plan.tones),
        "wave_count": waves,
        "overlap": len(plan.lags),
        "passes": (plan.sub_bands["radices"] > 1).sum(axis=1).max(),
        "whole_passes": (plan.whole["radices"] > 1).sum(),
        "parts": tuple(offsets),
        "scratch_bytes": end,
    }
