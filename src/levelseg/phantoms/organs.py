"""The organs and vessels around the kidneys, many of which can be mistaken for kidney or tumour."""

import numpy as np

from levelseg.imaging.hounsfield import AIR_HU
from levelseg.phantoms.canvas import FAT_HU, Canvas
from levelseg.phantoms.enhancement import Enhancement
from levelseg.phantoms.label_map import LEFT, RIGHT
from levelseg.phantoms.layout import Layout

LUNG_HU = -820.0
FLUID_HU = 12.0
BOWEL_LOOP_COUNT = 40
AORTA_FROM_SPINE_MM = np.array([-9, 30, 0])
CAVA_FROM_SPINE_MM = np.array([19, 31, 0])


def paint_organs(canvas: Canvas, layout: Layout, enhancement: Enhancement, rng: np.random.Generator) -> None:
    """Organs may spill out of the cavity: the wall is painted later, and moulds them."""
    _paint_chest(canvas, layout, enhancement, rng)
    for _ in range(BOWEL_LOOP_COUNT):
        _paint_bowel_loop(canvas, layout, enhancement, rng)
    _paint_liver(canvas, layout, enhancement, rng)
    _paint_stomach(canvas, layout, rng)
    _paint_spleen(canvas, layout, enhancement, rng)
    canvas.organ(layout.in_cavity_mm(0, 0.3, -260), rng.uniform(28, 45, size=3), FLUID_HU, rng)  # The bladder.


def paint_vessels(canvas: Canvas, layout: Layout, enhancement: Enhancement, rng: np.random.Generator) -> None:
    """The cava and the aorta, with their branches to the legs and to each kidney."""
    cava = (CAVA_FROM_SPINE_MM, rng.uniform(9, 12), enhancement.vein_hu)
    aorta = (AORTA_FROM_SPINE_MM, rng.uniform(8.5, 11.5), enhancement.artery_hu)
    for offset_mm, radius_mm, hu in (cava, aorta):
        root_mm = layout.by_spine_mm(offset_mm)
        canvas.tube(root_mm + np.array([[0, 0, -100], [0, 0, 280]]), radius_mm, hu)
        canvas.tube(root_mm + np.array([[-55, 5, -260], [0, 0, -100], [55, 5, -260]]), 0.6 * radius_mm, hu)
        for kidney_mm in layout.kidneys_mm.values():
            canvas.tube([root_mm, (root_mm + kidney_mm) / 2 + [0, 0.5 * radius_mm, 3], kidney_mm], 0.3 * radius_mm, hu)


def _paint_chest(canvas: Canvas, layout: Layout, enhancement: Enhancement, rng: np.random.Generator) -> None:
    height_mm = rng.uniform(235, 260)
    for side in (LEFT, RIGHT):
        radii_mm = np.append(layout.cavity.radii_mm * [0.62, 1.4], 150)
        canvas.ellipsoid(layout.in_cavity_mm(0.65 * side, -0.1, height_mm), radii_mm, LUNG_HU)
    canvas.organ(layout.in_cavity_mm(-0.15, 0.35, height_mm - 55), (58, 46, 48), enhancement.vein_hu, rng)


def _paint_bowel_loop(canvas: Canvas, layout: Layout, enhancement: Enhancement, rng: np.random.Generator) -> None:
    start_mm = layout.in_cavity_mm(rng.uniform(-0.75, 0.75), rng.uniform(0.1, 0.75), rng.uniform(-220, 40))
    headings = rng.normal(size=3) + 0.9 * rng.normal(size=(4, 3)).cumsum(axis=0)
    steps_mm = 20 * headings / np.linalg.norm(headings, axis=1, keepdims=True) * [1, 0.5, 1]
    path_mm = start_mm + steps_mm.cumsum(axis=0) - steps_mm.sum(axis=0) / 2
    radius_mm = rng.uniform(8, 16)
    canvas.tube(path_mm, radius_mm, enhancement.cortex_hu * rng.uniform(0.4, 0.9))
    contents = rng.choice(["gas", "fluid", "none"])
    if contents != "none":
        canvas.tube(path_mm, radius_mm - 4, rng.uniform(FLUID_HU, 60))
    if contents == "gas":
        # The patient lies on their back, so gas rises to the front.
        canvas.tube(path_mm[:3] + np.array([0, 2, 0]), radius_mm - 5, AIR_HU)


def _paint_liver(canvas: Canvas, layout: Layout, enhancement: Enhancement, rng: np.random.Generator) -> None:
    height_mm = rng.uniform(68, 88)
    centre_mm = layout.in_cavity_mm(0.62, 0.08, height_mm)
    radii_mm = np.append(layout.cavity.radii_mm * [0.52, 1.0], rng.uniform(75, 90))
    canvas.organ(centre_mm, radii_mm, enhancement.liver_hu, rng)
    canvas.organ(layout.in_cavity_mm(0.1, 0.62, height_mm + 15), (75, 32, 42), enhancement.liver_hu, rng)
    for _ in range(5):
        canvas.tube([centre_mm, centre_mm + radii_mm * rng.uniform(-0.55, 0.55, size=3)], 2.5, enhancement.vein_hu)
    for _ in range(rng.integers(4)):
        lesion_mm = centre_mm + radii_mm * rng.uniform([-0.35, -0.45, -0.45], [0.25, 0.45, 0.2])
        canvas.ellipsoid(lesion_mm, [rng.uniform(7, 18)] * 3, enhancement.liver_hu - rng.uniform(25, 65))
    gallbladder_mm = layout.in_cavity_mm(0.45, 0.58, height_mm - 58)
    canvas.ellipsoid(gallbladder_mm, rng.uniform([13, 18, 16], [18, 28, 26]), rng.uniform(5, 30))


def _paint_stomach(canvas: Canvas, layout: Layout, rng: np.random.Generator) -> None:
    centre_mm = layout.in_cavity_mm(-0.42, 0.42, rng.uniform(70, 95))
    radii_mm = rng.uniform([30, 24, 34], [42, 34, 50])
    canvas.ellipsoid(centre_mm, radii_mm, rng.uniform(60, 100))
    canvas.ellipsoid(centre_mm, radii_mm - 6, FLUID_HU)
    canvas.ellipsoid(centre_mm + radii_mm * [0, 0.45, 0], radii_mm * [0.5, 0.3, 0.5], AIR_HU)


def _paint_spleen(canvas: Canvas, layout: Layout, enhancement: Enhancement, rng: np.random.Generator) -> None:
    centre_mm = layout.in_cavity_mm(-0.76, -0.32, rng.uniform(62, 82))
    radii_mm = rng.uniform([30, 40, 42], [38, 52, 56])
    canvas.organ(centre_mm, radii_mm, enhancement.spleen_hu, rng, mottle_hu=rng.uniform(2, 10))
    canvas.ellipsoid(centre_mm + radii_mm * [1, 0.45, -0.1], radii_mm * 0.55, FAT_HU)  # Its hilum.
