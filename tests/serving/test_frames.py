"""Frames through the same server, with MONAI Label's own client."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
from PIL import ExifTags, Image

from benchmarks.label_server import SLICER, Server
from levelseg import Segmenter
from levelseg.files import read_json
from levelseg.phantoms.frames import make_frame
from tests.frames.helpers import STORED_RUN
from tests.serving.helpers import finished, refused

MODEL, LESION = "capsule_endoscopy", {"label_info": [{"name": "lesion", "idx": 1}]}


def frame_and_mask(seed):
    return [each[:, 4:76] for each in make_frame(seed, seed % 2 == 0, 80)]


def pixels(path):
    return np.asarray(Image.open(path))


def as_slicer_saves(mask, path):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(mask[None].astype(np.uint8)), path)
    return str(path)


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    (root := tmp_path_factory.mktemp("frames") / "studies").joinpath("normal").mkdir(parents=True)
    for seed in range(2000, 2024, 2):
        Image.fromarray(frame_and_mask(seed)[0]).save(root / f"f{seed}.png")
        Image.fromarray(frame_and_mask(seed + 1)[0]).save(root / "normal" / f"f{seed + 1}.png")
    return root


@pytest.fixture(scope="module")
def client(studies):
    with Server.of(STORED_RUN, studies, "--max_steps", 2) as server:
        yield server.client()


def test_a_frame_gets_the_mask_that_python_gives_as_png_and_as_slicer_asks(client, studies, tmp_path):
    Image.fromarray(frame_and_mask(2000)[0]).save(photo := tmp_path / "photo.jpg", dpi=(300, 150), quality=95)
    for image, frame in (("f2000", studies / "f2000.png"), ("", photo)):
        expected, sent = Segmenter.load(STORED_RUN)(frame), None if image else str(frame)
        mask, told = client.infer(MODEL, image, {}, file=sent)
        assert expected.array.any() and told["probability"] == pytest.approx(expected.frame_probability, abs=1e-4)
        np.testing.assert_array_equal(pixels(mask), expected.array * 255)
        volume = SimpleITK.ReadImage(client.infer(MODEL, image, dict(SLICER), file=sent)[0])
        np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(volume), expected.array[None])
        assert volume.GetSpacing()[:2] == pytest.approx(SimpleITK.ReadImage(frame).GetSpacing())


def test_what_does_not_fit_a_frame_is_refused(client, tmp_path):
    frame, mask = frame_and_mask(2002)
    with refused(400, "must be one upright slice of 72×80×1"):
        client.save_label("f2002", as_slicer_saves(mask.T, tmp_path / "turned.nrrd"))
    with refused(400, "has a segment .*polyp"):
        client.save_label(
            "f2002", as_slicer_saves(mask, tmp_path / "a.nrrd"), params={"label_info": [{"name": "polyp"}]}
        )
    with refused(400, "must be a frame"):
        client.upload_image(str(tmp_path / "a.nrrd"), "volume")
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 3
    Image.fromarray(frame).save(tmp_path / "turned.jpg", exif=exif)
    with refused(400, "is shown turned"):
        client.infer(MODEL, "", dict(SLICER), file=str(tmp_path / "turned.jpg"))
    Image.fromarray(frame).save(tmp_path / "other.png", "GIF")
    with refused(400, "cannot be read"):
        client.infer(MODEL, "", {}, file=str(tmp_path / "other.png"))


def test_labels_are_saved_and_trained_on_with_the_normal_frames(client, studies, tmp_path):
    assert not pixels(shutil.copyfile(client.download_label("normal/f2001", "final"), tmp_path / "empty.png")).any()
    while sample := client.next_sample("uncertainty", {}):
        mask = frame_and_mask(seed := int(sample["id"][1:]))[1]
        Image.fromarray(mask * np.uint8(255)).save(png := tmp_path / "label.png")
        label = as_slicer_saves(mask, tmp_path / "label.nii.gz") if seed % 4 else str(png)
        client.save_label(sample["id"], label, params=dict(LESION))
        np.testing.assert_array_equal(pixels(studies / "labels" / "final" / f"f{seed}.png"), mask * 255)
    client.train_start(MODEL, {})
    assert 0 < finished(client)["result"]["dice_before"] < 1
    trained = [case for part in read_json(studies / "models" / "round_1" / "split.json").values() for case in part]
    assert sorted(Path(case["label"]).suffix for case in trained) == [".normal"] * 12 + [".png"] * 12
