"""The built-in materials: published random-incidence absorption coefficients, and estimates of scattering."""

from ringd_client.models import MaterialInfo
from ringd_client.models.walls import DEFAULT_SCATTERING

MATERIAL_BANDS = "125", "250", "500", "1000", "2000", "4000"

_SOURCES = {
    "E. Sengpiel, Absorption Coefficients of Building Materials and Finishes, "
    "https://sengpielaudio.com/calculator-RT60Coeff.htm": [
        ("brick", "Unglazed brick", 0.03, 0.03, 0.03, 0.04, 0.05, 0.07),
        ("brick_painted", "Unglazed brick, painted", 0.01, 0.01, 0.02, 0.02, 0.02, 0.03),
        ("concrete_block", "Coarse concrete blocks", 0.36, 0.44, 0.31, 0.29, 0.39, 0.25),
        ("concrete_block_painted", "Concrete blocks, painted", 0.10, 0.05, 0.06, 0.07, 0.09, 0.08),
        ("glass_plate", "A large pane of 6 mm plate glass", 0.18, 0.06, 0.04, 0.03, 0.02, 0.02),
        ("glass_window", "Ordinary window glass", 0.35, 0.25, 0.18, 0.12, 0.07, 0.04),
        ("linoleum", "Linoleum or vinyl tiles on concrete", 0.02, 0.03, 0.03, 0.03, 0.03, 0.02),
        ("parquet", "Parquet on concrete", 0.04, 0.04, 0.07, 0.06, 0.06, 0.07),
        ("wood_floor", "A wooden floor on joists", 0.15, 0.11, 0.10, 0.07, 0.06, 0.07),
        ("carpet", "Carpet on concrete", 0.02, 0.06, 0.14, 0.37, 0.60, 0.65),
        ("carpet_on_foam", "Carpet on a foam underlay", 0.08, 0.24, 0.57, 0.69, 0.71, 0.73),
        ("curtain_light", "A curtain of 340 g/m²", 0.03, 0.04, 0.11, 0.17, 0.24, 0.35),
        ("curtain_heavy", "A curtain of 610 g/m²", 0.14, 0.35, 0.55, 0.72, 0.70, 0.65),
        ("acoustic_foam", "50 mm Sonex foam", 0.06, 0.25, 0.56, 0.81, 0.90, 0.91),
        ("seats_upholstered", "Empty seats, upholstered in fabric", 0.49, 0.66, 0.80, 0.88, 0.82, 0.70),
        ("seats_hard", "Empty seats of wood or metal", 0.15, 0.19, 0.22, 0.39, 0.38, 0.30),
        ("audience", "People on wooden pews", 0.57, 0.61, 0.75, 0.86, 0.91, 0.86),
    ],
    "The materials database of pyroomacoustics, https://github.com/LCAV/pyroomacoustics": [
        ("concrete", "Smooth concrete, unpainted", 0.01, 0.01, 0.02, 0.02, 0.02, 0.05),
        ("concrete_rough", "Rough concrete", 0.02, 0.03, 0.03, 0.03, 0.04, 0.07),
        ("plaster", "Rendered brickwork", 0.01, 0.02, 0.02, 0.03, 0.03, 0.04),
        ("plasterboard", "Two 13 mm boards on a frame, over mineral wool", 0.15, 0.10, 0.06, 0.04, 0.04, 0.05),
        ("tiles", "Smooth ceramic tiles", 0.01, 0.01, 0.01, 0.02, 0.02, 0.02),
        ("double_glazing", "Two panes of 2 to 3 mm, 10 mm apart", 0.10, 0.07, 0.05, 0.03, 0.02, 0.02),
        ("wood_panelling", "12 mm boards on a frame", 0.27, 0.23, 0.22, 0.15, 0.10, 0.07),
        ("wood_door", "A door of solid wood", 0.14, 0.10, 0.06, 0.08, 0.10, 0.10),
        ("mineral_wool", "50 mm of rock wool, 80 kg/m³", 0.22, 0.60, 0.92, 0.90, 0.88, 0.88),
        ("ceiling_perforated", "Gypsum board, 16% open, hung 300 mm down", 0.45, 0.55, 0.60, 0.90, 0.86, 0.75),
    ],
}

# A surface scatters once its relief is a fair part of a wavelength. Rows of seats are about half a metre deep, so they
# scatter from the lowest bands up. These are the values that pyroomacoustics lists for a theatre audience.
_SEATING = dict(zip(MATERIAL_BANDS, (0.3, 0.5, 0.6, 0.6, 0.7, 0.7), strict=True))
_SCATTERING = dict.fromkeys(("seats_upholstered", "seats_hard", "audience"), _SEATING)

MATERIALS = {
    name: MaterialInfo(
        name=name,
        description=words,
        absorption=dict(zip(MATERIAL_BANDS, values, strict=True)),
        scattering=_SCATTERING.get(name, DEFAULT_SCATTERING),
        source=source,
    )
    for source, rows in _SOURCES.items()
    for name, words, *values in rows
}
