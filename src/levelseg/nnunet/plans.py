"""What nnU-Net's plans.json says, as keys of our config."""

from pathlib import Path
from typing import Any

from levelseg.errors import InputError
from levelseg.files import read_json

# For each network, whether it is residual, and its name for the encoder's depths.
NETWORKS = {"PlainConvUNet": (False, "n_conv_per_stage"), "ResidualEncoderUNet": (True, "n_blocks_per_stage")}
# All that may differ from these would make another network, or other inputs.
FIXED_ARCHITECTURE: dict[str, list[Any]] = {
    "conv_op": ["Conv3d"],
    "norm_op": ["InstanceNorm3d"],
    "nonlin": ["LeakyReLU"],
    "dropout_op": [None],
    "dropout_op_kwargs": [None],
    "conv_bias": [True, False],
    "norm_op_kwargs": [{"eps": 1e-5, "affine": True}],
    "nonlin_kwargs": [{"inplace": True}, {"inplace": True, "negative_slope": 0.01}],
}
SIZES = ("n_stages", "features_per_stage", "kernel_sizes", "strides", "n_conv_per_stage_decoder")
FIXED_PREPROCESSING = {
    "preprocessor_name": "DefaultPreprocessor",
    "normalization_schemes": ["CTNormalization"],
    "resampling_fn_data": "resample_data_or_seg_to_shape",
    "resampling_fn_data_kwargs": {"is_seg": False, "order": 3, "order_z": 0, "force_separate_z": None},
    "resampling_fn_probabilities": "resample_data_or_seg_to_shape",
    "resampling_fn_probabilities_kwargs": {"is_seg": False, "order": 1, "order_z": 0, "force_separate_z": None},
}
REORIENTING_READERS = ("NibabelIOWithReorient", "SimpleITKIOWithReorient")
OTHER_READERS = ("NibabelIO", "SimpleITKIO")


class Plans:
    """Every value is made a number, or a plain name, so that a downloaded model can put no expression in a config."""

    def __init__(self, folder: Path, configuration: str) -> None:
        self.path, self._name = folder / "plans.json", configuration
        self._plans = read_json(self.path)
        self._own = self._resolved(configuration)
        if len(self._own["patch_size"]) != 3:
            raise InputError(self.path, f"must be of a 3D configuration, but {configuration} is 2D")
        if self._own.get("previous_stage"):
            raise InputError(self.path, f"{configuration} is a cascade's second stage, which cannot be imported")
        for key, wanted in FIXED_PREPROCESSING.items():
            self._require(key, self._own.get(key), [wanted])
        self._require("label_manager", self._plans.get("label_manager", "LabelManager"), ["LabelManager"])
        self._require("image_reader_writer", self._plans["image_reader_writer"], [*REORIENTING_READERS, *OTHER_READERS])

    @property
    def reorients(self) -> bool:
        return self._plans["image_reader_writer"] in REORIENTING_READERS

    def preprocessing(self, stored_axes: str) -> dict[str, Any]:
        """`stored_axes` are those of a training scan as nnU-Net's reader found it, such as "LPS"."""
        found = self._plans["foreground_intensity_properties_per_channel"]["0"]
        return {
            "axes": "".join(stored_axes[::-1][axis] for axis in self._plans["transpose_forward"]),
            "spacing_mm": [float(mm) for mm in self._own["spacing"]],
            "window_hu": [float(found[f"percentile_{end}"]) for end in ("00_5", "99_5")],
            "mean_hu": float(found["mean"]),
            "std_hu": float(found["std"]),
            "patch_size": whole(self._own["patch_size"]),
            "batch_size": int(self._own["batch_size"]),
        }

    def network(self) -> dict[str, Any]:
        architecture = self._own.get("architecture") or self._architecture_before_2_3()
        self._require("the network", name := architecture["network_class_name"].rpartition(".")[2], list(NETWORKS))
        (residual, depths), settings = NETWORKS[name], architecture["arch_kwargs"]
        for key in settings.keys() - {*SIZES, depths}:
            value = settings[key].rpartition(".")[2] if isinstance(settings[key], str) else settings[key]
            self._require(key, value, FIXED_ARCHITECTURE.get(key, [None, False]))
        stages = int(settings["n_stages"])
        return {
            "residual": residual,
            "filters": whole(settings["features_per_stage"], stages),
            "kernels": [whole(each, 3) for each in _each(settings["kernel_sizes"], stages)],
            "strides": [whole(each, 3) for each in _each(settings["strides"], stages)],
            "depths": whole(settings[depths], stages),
            "decoder_depths": whole(settings["n_conv_per_stage_decoder"], stages - 1),
        }

    def _architecture_before_2_3(self) -> dict[str, Any]:
        own, stages = self._own, len(self._own["conv_kernel_sizes"])
        widths = (own["UNet_base_num_features"] * 2**stage for stage in range(stages))
        filters = [min(width, own["unet_max_num_features"]) for width in widths]
        sizes = stages, filters, own["conv_kernel_sizes"], own["pool_op_kernel_sizes"], own["n_conv_per_stage_decoder"]
        depths = {NETWORKS.get(own["UNet_class_name"], (False, ""))[1]: own["n_conv_per_stage_encoder"]}
        return {
            "network_class_name": own["UNet_class_name"],
            "arch_kwargs": dict(zip(SIZES, sizes, strict=True)) | depths,
        }

    def _resolved(self, name: str, seen: tuple[str, ...] = ()) -> dict[str, Any]:
        if name in seen or name not in self._plans["configurations"]:
            raise InputError(self.path, f"does not describe the configuration {name}")
        own = self._plans["configurations"][name]
        return self._resolved(own["inherits_from"], (*seen, name)) | own if "inherits_from" in own else dict(own)

    def _require(self, key: str, value: Any, allowed: list[Any]) -> None:
        if value not in allowed:
            rule = f"only {' or '.join(map(str, allowed))} can be imported"
            raise InputError(self.path, f"{key} of {self._name} is {value}; {rule}")


def _each(value: Any, count: int) -> list[Any]:
    """nnU-Net takes one value for all."""
    return value if isinstance(value, list) else [value] * count


def whole(value: Any, count: int = 0) -> list[int]:
    return [int(each) for each in _each(value, count)]
