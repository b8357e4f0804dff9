"""Writes an impulse response as a SOFA file of the conventions SingleRoomSRIR."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ringd import __version__
from ringd_client.models import Receiver, ResponseSpec, SimulationInfo
from ringd_kernels.util.arrays import Float64Array

from ..frame import Frame
from ..patterns import HEAD_RADIUS
from .netcdf import Variable, netcdf_bytes, texts_variable

_METRES = {"Type": "cartesian", "Units": "metre"}
_TO_THE_LEFT = {"left": HEAD_RADIUS, "right": -HEAD_RADIUS}


def srir_bytes(
    spec: ResponseSpec, info: SimulationInfo, receivers: Sequence[Receiver], samples: NDArray[np.float32], rate: int
) -> bytes:
    """Write the samples of some receivers, which have a row for each channel.

    SOFA's "receivers" are our channels, and belong to one listener, who stands at our first receiver. The listener
    faces as that receiver does if there is no other, and otherwise has the room's axes.
    """
    assert spec.emitter
    source, centre = Frame.of(spec.emitter.facing, spec.emitter.up), _position(receivers[0], info)
    listener = Frame.of(receivers[0].facing, receivers[0].up) if len(receivers) == 1 else Frame.of()
    names, places = [], []
    for receiver in receivers:
        front, left, top = Frame.of(receiver.facing, receiver.up).axes
        for channel in receiver.channel_names:
            names.append(f"{receiver.name}: {channel}")
            places.append([_position(receiver, info) + _TO_THE_LEFT.get(channel, 0) * left - centre, front, top])
    offsets, fronts, tops = listener.to_local(places).transpose(1, 0, 2)

    variables = {
        "Data.IR": Variable("MRN", samples[None]),
        "Data.SamplingRate": Variable("I", np.array([rate]), {"Units": "hertz"}),
        "Data.Delay": Variable("IR", np.zeros((1, len(samples)))),
        "ListenerPosition": _vectors("MC", centre),
        "ListenerView": _vectors("IC", listener.axes[0]),
        "ListenerUp": Variable("IC", listener.axes[2:]),
        "ReceiverPosition": _vectors("RCI", offsets),
        "ReceiverView": _vectors("RCI", fronts),
        "ReceiverUp": Variable("RCI", tops[..., None]),
        "ReceiverDescriptions": texts_variable("RS", names),
        "SourcePosition": _vectors("MC", spec.source_position),
        "SourceView": _vectors("IC", source.axes[0]),
        "SourceUp": Variable("IC", source.axes[2:]),
        "EmitterPosition": _vectors("ECI", np.zeros(3)),
        "RoomCornerA": Variable("IC", np.array([info.origin])),
        "RoomCornerB": Variable("IC", np.add([info.origin], info.size)),
        "RoomCorners": Variable("II", np.zeros((1, 1)), _METRES),
    }
    return netcdf_bytes(_attributes(info), variables)


def _attributes(info: SimulationInfo) -> dict[str, str]:
    """Return a file's global attributes.

    Each has the same length in every file, since libmysofa fails where they happen to fill a block of the heap.
    """
    assert info.created_at
    created = f"{datetime.fromisoformat(info.created_at):%Y-%m-%d %H:%M:%S}"
    return {
        "Conventions": "SOFA",
        "Version": "2.1",
        "SOFAConventions": "SingleRoomSRIR",
        "SOFAConventionsVersion": "1.0",
        "DataType": "FIR",
        "RoomType": "shoebox",
        "RoomDescription": "If the room is a mesh, the corners are those of a box around it.",
        "ReceiverDescription": "Ambisonic channels are in ACN order, with SN3D weights.",
        "Title": f"Impulse response {info.id}",
        "Comment": "Simulated. Sample 0 is the emission, and the free field is 1/r.",
        "DateCreated": created,
        "DateModified": created,
        "APIName": "ringd",
        "APIVersion": __version__,
        "AuthorContact": "",
        "Organization": "",
        "DatabaseName": "",
        "License": "No license provided, ask the author for permission",  # the standard's default
    }


def _position(receiver: Receiver, info: SimulationInfo) -> Float64Array:
    if receiver.position:
        return np.array(receiver.position)
    assert receiver.cell and info.cell_size
    position: Float64Array = info.origin + (np.array(receiver.cell) + 0.5) * info.cell_size
    return position


def _vectors(dimensions: str, values: ArrayLike) -> Variable:
    return Variable(dimensions, np.reshape(values, (-1, 3, 1)[: len(dimensions)]), _METRES)
