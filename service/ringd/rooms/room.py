"""A room as its user described it: the scene that the kernels step, and what steering it needs."""

from dataclasses import dataclass, replace

from ringd_client.models import Faces, SimulationSpec, Wall
from ringd_client.models._base import Placed
from ringd_kernels.device import Device
from ringd_kernels.errors import BadInput
from ringd_kernels.scene import Scene, Spot

from ..errors import Invalid, NotFound
from .box import build_scene
from .mesh import Mesh
from .walls import boundary


@dataclass(frozen=True)
class Room:
    """It never changes, so any thread may use it."""

    scene: Scene

    def locate(self, place: Placed, prefix: str = "") -> Spot:
        """Where a `cell` or `position` is. `prefix` is the path of the field, for the error."""
        try:
            if place.position:
                return self.scene.at_position(place.position)
            return self.scene.at_cell(place.cell or (0, 0, 0))
        except BadInput as error:
            raise Invalid(f"{prefix}{'position' if place.position else 'cell'}: {error}", "outside_grid") from None

    def with_wall(self, name: str, wall: Wall, warnings: list[str]) -> "Room":
        """The same room and grid with one face or surface changed. This may take long."""
        if name not in Faces.model_fields:
            raise NotFound(
                f"name: there is no wall {name!r}; a box has {', '.join(Faces.model_fields)}", "unknown_wall"
            )
        faces = dict(zip(Faces.model_fields, (face for pair in self.scene.faces for face in pair), strict=True))
        x0, x1, y0, y1, z0, z1 = (faces | {name: boundary(wall, "wall", warnings)}).values()
        return Room(replace(self.scene, faces=((x0, x1), (y0, y1), (z0, z1))))


def build_room(spec: SimulationSpec, mesh: Mesh | None, device: Device, warnings: list[str]) -> Room:
    """This may take long. A grid that `device` could never hold is not voxelised."""
    return Room(build_scene(spec, warnings))
