"""How strongly each tissue has taken up contrast in one scan."""

from dataclasses import dataclass

import numpy as np

BRIGHT_TUMOUR_CHANCE = 0.1


@dataclass(frozen=True)
class Enhancement:
    cortex_hu: float
    medulla_hu: float
    tumour_hu: float
    artery_hu: float
    vein_hu: float
    liver_hu: float
    spleen_hu: float


def draw_enhancement(rng: np.random.Generator) -> Enhancement:
    """The spleen follows the kidney, and the liver spans the tumours' range, so that no threshold parts them."""
    cortex_hu = rng.uniform(130, 230)
    dim_tumour_hu = rng.uniform(50, min(110, cortex_hu - 50))
    return Enhancement(
        cortex_hu=cortex_hu,
        medulla_hu=cortex_hu * rng.uniform(0.5, 0.72),
        tumour_hu=0.75 * cortex_hu if rng.random() < BRIGHT_TUMOUR_CHANCE else dim_tumour_hu,
        artery_hu=cortex_hu * rng.uniform(1.2, 1.7),
        vein_hu=cortex_hu * rng.uniform(0.55, 0.85),
        liver_hu=rng.uniform(70, 115),
        spleen_hu=cortex_hu * rng.uniform(0.72, 0.95),
    )
