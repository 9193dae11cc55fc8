"""Loading a scan, and its label map if it has one."""

from collections.abc import Mapping
from typing import Any

from monai.transforms import Transform

from levelseg.imaging import read_labels, read_scan
from levelseg.labels import LabelScheme

from .meta_tensors import to_meta_tensor


class LoadScand(Transform):
    """Replaces paths by channel-first MetaTensors, and keeps each as it was read under `<key>_volume`.

    Unlike `LoadImaged`, it converts units, refuses what is not a CT, and holds the label map to the scan's grid.
    """

    def __init__(self, label_scheme: LabelScheme, image_key: str = "image", label_key: str = "label") -> None:
        self.label_scheme = label_scheme
        self.image_key = image_key
        self.label_key = label_key

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        scan = read_scan(data[self.image_key])
        loaded = {self.image_key: to_meta_tensor(scan.array[None], scan.grid), f"{self.image_key}_volume": scan}
        if self.label_key in data:
            labels = read_labels(data[self.label_key], self.label_scheme, on=scan.source)
            loaded[f"{self.label_key}_volume"] = labels
            loaded[self.label_key] = to_meta_tensor(labels.array[None], scan.grid)
        return {**data, **loaded}
