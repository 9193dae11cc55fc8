"""Inputs of three sizes, for timing every feature. Each is made once, and kept."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import pydicom
from isal import igzip
from PIL import Image

from benchmarks.capsule import write_video
from benchmarks.scans import paint
from benchmarks.timing import measure_command
from levelseg.files import atomic_folder
from levelseg.phantoms import make_phantom
from levelseg.phantoms.frames import save_frames

SIZES = ("small", "large", "ten times")
# Nothing was tuned on these.
MAPS = (101, 105, 109, 117)
FRAMES = {"small": (30, 256), "large": (200, 512)}
TINY_MODEL = Path(__file__).parents[1] / "tests" / "stored" / "nnunet" / "plain"
SLICES = {"small": 30, "large": 150, "ten times": 1500}


@dataclass(frozen=True)
class Inputs:
    data: Path
    nnunet_python: Path
    work: Path
    size: str

    @property
    def scans(self) -> Path:
        return self._kept("scans", self._write_scans)

    @property
    def frames(self) -> Path:
        return self._kept("frames", self._write_frames)

    @property
    def series(self) -> Path:
        return self._kept("series", self._write_series)

    @property
    def video(self) -> Path:
        frames = (str(file) for file in sorted(self.frames.glob("*/*")) if not file.stem.endswith("_mask"))
        return self._kept("video", lambda folder: write_video(frames, folder / "study.mp4")) / "study.mp4"

    @property
    def nnunet(self) -> Path:
        return TINY_MODEL if self.size == "small" else self._kept("nnunet", self._write_model)

    def _kept(self, name: str, write: Callable[[Path], object]) -> Path:
        if not (folder := self.work / self.size.replace(" ", "_") / name).exists():
            with atomic_folder(folder) as unfinished:
                write(unfinished)
        return folder

    @property
    def _large(self) -> "Inputs":
        return Inputs(self.data, self.nnunet_python, self.work, "large")

    def _write_scans(self, folder: Path) -> None:
        """Ten times as many are copies, each a little brighter, so that no two count as one scan."""
        for index, number in enumerate(MAPS):
            case = folder / f"case_{index:05}"
            if self.size == "small":
                make_phantom(2000 + index).save(case)
            elif self.size == "large":
                paint(self.data / "kits19_labels" / f"case_{number:05}" / "segmentation.nii.gz", case, number)
            else:
                original = self._large.scans / case.name
                scan = nibabel.load(original / "imaging.nii.gz")
                voxels = np.asarray(scan.dataobj)
                for copy in range(10):
                    own = shutil.copytree(original, folder / f"case_{len(MAPS) * copy + index:05}")
                    content = nibabel.Nifti1Image(voxels + copy, scan.affine).to_bytes()
                    (own / "imaging.nii.gz").write_bytes(igzip.compress(content, 1))

    def _write_frames(self, folder: Path) -> None:
        """Ten times as many are turned copies."""
        if self.size in FRAMES:
            number, side = FRAMES[self.size]
            save_frames(folder, range(3000, 3000 + number), side)
            return
        for file in self._large.frames.glob("*/*"):
            (folder / file.parent.name).mkdir(exist_ok=True)
            turn = partial(Image.open(file).rotate, resample=Image.Resampling.NEAREST)
            for copy in range(10):
                turn(36 * copy).save(folder / file.parent.name / f"{copy}_{file.name}", compress_level=1)

    def _write_series(self, folder: Path) -> None:
        """A real series, with each slice repeated to make thinner ones."""
        files = self.data.glob("dicom/kits_00000_arterial_5mm/*")
        slices = sorted(map(pydicom.dcmread, files), key=lambda one: float(one.ImagePositionPatient[2]))
        repeats, (x, y, lowest) = SLICES[self.size] // len(slices), slices[0].ImagePositionPatient
        for number in range(SLICES[self.size]):
            one = slices[number // repeats]
            one.ImagePositionPatient, one.InstanceNumber = [x, y, round(lowest + 5 * number / repeats, 3)], number + 1
            one.SOPInstanceUID = one.file_meta.MediaStorageSOPInstanceUID = pydicom.uid.generate_uid()
            one.save_as(folder / f"{number}.dcm")

    def _write_model(self, folder: Path) -> None:
        """The published network with random weights, as one fold or as ten."""
        if self.size == "large":
            measure_command(self.nnunet_python, Path(__file__).with_name("peers") / "nnunet.py", "model", folder)
            return
        for file in self._large.nnunet.glob("*.json"):
            shutil.copy(file, folder)
        for fold in range(10):
            (folder / f"fold_{fold}").symlink_to(self._large.nnunet / "fold_0")
