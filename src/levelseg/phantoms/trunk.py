"""What holds the organs: muscle, bone, the fat under the skin, and the air and table outside."""

import numpy as np

from levelseg.imaging.hounsfield import AIR_HU
from levelseg.phantoms.canvas import FAT_HU, MUSCLE_HU, Canvas
from levelseg.phantoms.label_map import LEFT, RIGHT
from levelseg.phantoms.layout import Layout

SKIN_HU = 10.0
DISC_HU = 85.0
TABLE_HU = 200.0
VERTEBRA_PITCH_MM = 34
RIB_PITCH_MM = 30


def paint_trunk(canvas: Canvas, layout: Layout, rng: np.random.Generator) -> None:
    x, y, _ = canvas.grid.offsets_mm()
    outside_mm = layout.cavity.distance_mm(x, y)
    wall_mm, fat_mm, bone_hu = rng.uniform(9, 14), rng.uniform(8, 22), rng.uniform(450, 750)
    muscle_hu = MUSCLE_HU + rng.uniform(-8, 8)
    canvas.fill(-outside_mm, muscle_hu)
    _paint_ribs(canvas, layout, outside_mm - wall_mm / 2, bone_hu, rng)
    canvas.fill(wall_mm - outside_mm, FAT_HU)
    _paint_back_muscles(canvas, layout, muscle_hu, rng)
    _paint_spine(canvas, layout, bone_hu, rng)
    _paint_pelvis(canvas, layout, outside_mm - wall_mm / 2, bone_hu)
    _paint_outside(canvas, layout, outside_mm - wall_mm - fat_mm, rng)
    _paint_table(canvas, layout, wall_mm + fat_mm)


def _repeat_mm(position_mm: np.ndarray, pitch_mm: float) -> np.ndarray:
    """The distance to the nearest of a row of evenly spaced planes."""
    return np.abs(position_mm - pitch_mm * np.round(position_mm / pitch_mm))


def _paint_ribs(
    canvas: Canvas, layout: Layout, from_wall_mm: np.ndarray, bone_hu: float, rng: np.random.Generator
) -> None:
    _, y, z = canvas.grid.offsets_mm(layout.spine_mm)
    height_mm = z + 0.5 * y + rng.uniform(-10, 10)  # Ribs slope down to the front.
    ribs_mm = np.hypot(from_wall_mm, 0.7 * _repeat_mm(height_mm, RIB_PITCH_MM)) - 4
    canvas.fill(np.maximum(ribs_mm, np.maximum(-15 - height_mm, y - 60 - z)), bone_hu)


def _paint_back_muscles(canvas: Canvas, layout: Layout, muscle_hu: float, rng: np.random.Generator) -> None:
    psoas_mm = rng.uniform(15, 20)
    back_mm = layout.cavity.centre_mm[1] - layout.cavity.radii_mm[1] - layout.spine_mm[1]
    for side in (LEFT, RIGHT):
        erector_radii_mm = (34, -back_mm / 2 - 2, 900)
        canvas.ellipsoid(layout.by_spine_mm([30 * side, back_mm / 2 - 20, 0]), erector_radii_mm, muscle_hu)
        canvas.ellipsoid(layout.by_spine_mm([37 * side, 0, -100]), (psoas_mm, 1.2 * psoas_mm, 150), muscle_hu)


def _paint_spine(canvas: Canvas, layout: Layout, bone_hu: float, rng: np.random.Generator) -> None:
    box = canvas.grid.box(layout.by_spine_mm([-45, -70, -230]), layout.by_spine_mm([45, 30, np.inf]))
    x, y, z = canvas.grid[box].offsets_mm(layout.spine_mm)
    from_disc_mm = _repeat_mm(z + rng.uniform(0, VERTEBRA_PITCH_MM), VERTEBRA_PITCH_MM)
    column_mm = np.hypot(x / 1.2, y) - rng.uniform(16, 19) + 0.12 * from_disc_mm
    canal_mm = np.hypot(x, y + 26) - 8
    spinous_mm = np.maximum(np.abs(x) - 3, np.abs(y + 45) - 12)
    transverse_mm = np.maximum(np.abs(x) - 36, np.abs(y + 27) - 3)
    arch_mm = np.minimum(canal_mm - 5, np.minimum(spinous_mm, transverse_mm))
    canvas.fill(np.maximum(arch_mm, 9 - from_disc_mm), bone_hu, box)
    canvas.fill(canal_mm, 25.0, box)
    canvas.fill(column_mm, DISC_HU, box)
    canvas.fill(np.maximum(column_mm, 3.5 - from_disc_mm), bone_hu, box)
    canvas.fill(np.maximum(column_mm, 3.5 - from_disc_mm) + 2, rng.uniform(130, 240), box)


def _paint_pelvis(canvas: Canvas, layout: Layout, from_wall_mm: np.ndarray, bone_hu: float) -> None:
    """The iliac wings, as a bowl that narrows downwards from the wall."""
    box = (slice(None), slice(None), canvas.grid.box(layout.spine_mm - 290, layout.spine_mm - 100)[2])
    x, y, z = canvas.grid[box].offsets_mm(layout.by_spine_mm([0, 0, -115]))
    bowl_mm = np.abs(from_wall_mm - 0.3 * z) - 6
    extent_mm = np.maximum(np.maximum(z + y**2 / 150, -170 - z), 28 - np.abs(x))
    canvas.fill(np.maximum(bowl_mm, extent_mm), 0.7 * bone_hu, box)


def _paint_outside(canvas: Canvas, layout: Layout, from_skin_mm: np.ndarray, rng: np.random.Generator) -> None:
    _, _, z = canvas.grid.offsets_mm(layout.spine_mm)
    from_skin_mm = from_skin_mm - 3 * np.sin(z / 45 + rng.uniform(0, 2 * np.pi))
    canvas.fill(-from_skin_mm - 2, SKIN_HU)
    canvas.fill(-from_skin_mm, AIR_HU)


def _paint_table(canvas: Canvas, layout: Layout, body_wall_mm: float) -> None:
    x, y, _ = canvas.grid.offsets_mm(layout.in_cavity_mm(0, -1, 0))
    shell_mm = np.abs(y + body_wall_mm + 14 - x**2 / 1200) - 1.5
    canvas.fill(np.maximum(shell_mm, np.abs(x) - 200), TABLE_HU)
