import numpy as np

from levelseg.training import VariedShapes


def test_varied_shapes_fit_the_network_and_never_exceed_the_patch():
    shapes = VariedShapes([160, 160, 80], [32, 32, 16], prob=0.5)
    drawn = np.array([size for seed in range(400) if (size := shapes(np.random.default_rng(seed))) is not None])
    assert 170 < len(drawn) < 230 and not (drawn % [32, 32, 16]).any()
    assert (drawn.min(0).tolist(), drawn.max(0).tolist()) == ([64, 64, 32], [160, 160, 80])
