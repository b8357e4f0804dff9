"""Every CUDA kernel by name, with the options that change its code. This needs no GPU.

Each entry asks the same planner that the daemon does, so its build is the one that the daemon would compile.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ringd_kernels.errors import BadInput
from ringd_kernels.fdtd.stencils import STENCILS
from ringd_kernels.fft.spec import FftSpec

from . import affine
from .boxes import program as boxes
from .boxes import wave_program as box_waves
from .compiler import Build
from .fdtd import plans, room_plans
from .fdtd.program import build_of
from .fft import launches, overlap_save, tuning
from .fft.plan import choose
from .hash import kernels as hashing
from .properties import GpuProperties
from .raytracing import program as tracing

Options = Mapping[str, str]


@dataclass(frozen=True)
class Entry:
    workload: str
    planner: Callable[[GpuProperties, Options], Build]
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the values of each, with its default first

    def build(self, gpu: GpuProperties, given: Options) -> Build:
        for name, value in given.items():
            if name not in self.options:
                raise BadInput(
                    f"{name} is not an option of this kernel, which takes {', '.join(self.options) or 'none'}"
                )
            if value not in self.options[name]:
                raise BadInput(f"{name}: should be one of {', '.join(self.options[name])}; got {value}")
        return self.planner(gpu, {name: values[0] for name, values in self.options.items()} | dict(given))


def _fdtd(kernel: str, gpu: GpuProperties, options: Options) -> Build:
    variant = (plans.variants(gpu) | _FOR_ROOMS)[kernel]
    cooperative, libcuxx = options["barrier"] == "cooperative", options["atomics"] == "libcu++"
    return build_of(variant, STENCILS[options.get("grid", "cubic")], cooperative=cooperative, libcuxx=libcuxx)


def _fixed(build: Build, gpu: GpuProperties, options: Options) -> Build:
    return build


def _fft(kernel: str, gpu: GpuProperties, options: Options) -> Build:
    """Return one launch of a transform. A complex transform has the same code in both directions."""
    function, planar, length = options["function"], options["layout"] == "planar", 1 << int(options["log2_length"])
    plan = choose(FftSpec((length,), _precision(options), function == "irfft", "rfft" in function, planar), gpu, kernel)
    transform = f"a {options['precision']} {function} of {length} points on sm_{gpu.arch}"
    if plan.kernel != kernel:
        raise BadInput(f"{kernel} cannot run {transform}; {plan.kernel} does")
    if (number := int(options["launch"])) > len(plan.launches):
        raise BadInput(f"launch: should be at most {len(plan.launches)} for {transform}; got {number}")
    return plan.launches[number - 1].build


def _convert(gpu: GpuProperties, options: Options) -> Build:
    source, target = ((_FORMS[options[side]], 1) for side in ("source", "target"))
    return launches.convert(_precision(options), 1, source, target).build


def _overlap_save(gpu: GpuProperties, options: Options) -> Build:
    precision, bits = _precision(options), int(options["log2_bins"])
    launch = launches.overlap_save(precision, 1 << bits) if bits in tuning.of(precision).block else None
    if not (launch and launch.geometry.fits(gpu)):
        raise BadInput(f"log2_bins: {1 << bits} bins of {precision} do not fit a block on sm_{gpu.arch}")
    return launch.build


def _precision(options: Options) -> np.dtype[Any]:
    return np.dtype(options["precision"])


def _fft_entry(kernel: str, bits: int) -> Entry:
    options = {
        "log2_length": (str(bits), *(str(other) for other in range(tuning.LONGEST + 2) if other != bits)),
        "function": ("fft", "rfft", "irfft"),
        "layout": ("interleaved", "planar"),
        "launch": ("1", "2", "3", "4"),
    }
    return Entry("fft", partial(_fft, kernel), options | _PRECISION)


_FORMS: dict[str, launches.Form] = {"reals": "REALS", "pairs": "PAIRS", "planes": "PLANES"}
_PRECISION = {"precision": ("float32", "float64")}
_SYNCHRONISATION = {"barrier": ("cooperative", "software"), "atomics": ("libcu++", "fences")}
_FOR_ROOMS = {variant.name: variant for variant in room_plans.VARIANTS}


def _trace(gpu: GpuProperties, options: Options) -> Build:
    return tracing.build(box=options["room"] == "box", directions=options["directions"] == "yes")


KERNELS = {
    **{name: Entry("fdtd", partial(_fdtd, name), _SYNCHRONISATION) for name in plans.KERNELS},
    **{name: Entry("fdtd", partial(_fdtd, name), {"grid": (*STENCILS,), **_SYNCHRONISATION}) for name in _FOR_ROOMS},
    "trace": Entry("rays", _trace, {"room": ("mesh", "box"), "directions": ("no", "yes")}),
    **{name: Entry("rays", partial(_fixed, boxes.BUILD)) for name in boxes.KERNELS},
    **{name: Entry("fdtd", lambda gpu, _: box_waves.build(gpu)) for name in box_waves.KERNELS},
    **{name: Entry("hashing", partial(_fixed, build)) for build, names in hashing.BUILDS.items() for name in names},
    tuning.BLOCK: _fft_entry(tuning.BLOCK, 12),
    tuning.CLUSTER: _fft_entry(tuning.CLUSTER, 15),
    tuning.PASSES: _fft_entry(tuning.PASSES, 20),
    "fft_convert": Entry("fft", _convert, {"source": (*_FORMS,), "target": ("pairs", "reals", "planes"), **_PRECISION}),
    "fft_transpose": Entry("fft", lambda _, options: launches.transpose(_precision(options), 1, 1).build, _PRECISION),
    overlap_save.KERNEL: Entry("fft", _overlap_save, {"log2_bins": (*map(str, overlap_save.BITS),), **_PRECISION}),
    "convolve_rows": Entry("fft", lambda _, options: launches.whole_rows(_precision(options)).build, _PRECISION),
    affine.KERNEL: Entry("fft", partial(_fixed, affine.BUILD)),
}
