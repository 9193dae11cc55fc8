import numpy as np
import pytest
import torch

from levelseg.transforms import RandEnhancementd, RandNoiseByVarianced


def test_noise_has_a_uniform_variance():
    noise = RandNoiseByVarianced("image", (0, 0.1), prob=1).set_random_state(0)
    variances = [noise({"image": torch.zeros(1, 20, 20, 20)})["image"].var().item() for _ in range(300)]
    assert np.percentile(variances, [10, 50, 90]) == pytest.approx([0.01, 0.05, 0.09], abs=0.008)


def test_enhancement_scales_only_what_took_up_contrast():
    image = torch.tensor([-2.0, 0.0, 1.0, 9.0]).view(1, 4, 1, 1).expand(1, 4, 3, 3)
    transform = RandEnhancementd(levels=(0, 2, 4), gain_range=(1.5, 1.5), prob=1)
    enhanced = transform({"image": image, "label": torch.ones_like(image)})["image"]
    assert enhanced[0, :, 0, 0].tolist() == [-2, 0, 1.5, 9]


@pytest.mark.parametrize(("cases", "expected"), [(1, 0.8), (2, 0.8), (8, 0.2)])
def test_enhancement_is_rarer_with_more_cases(cases, expected):
    transform = RandEnhancementd(levels=(0, 2, 4), prob=0.8, few_cases=2).set_random_state(0)
    data = {"image": torch.ones(1, 2, 2, 2), "label": torch.ones(1, 2, 2, 2), "case_count": cases}
    changed = [transform(data)["image"] is not data["image"] for _ in range(400)]
    assert np.mean(changed) == pytest.approx(expected, abs=0.06)
