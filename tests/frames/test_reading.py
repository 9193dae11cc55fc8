"""Frames and masks as they really arrive, and their layouts and folds."""

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from levelseg.csv_files import read_csv
from levelseg.data import Split
from levelseg.data.lists import find_cases
from levelseg.errors import InputError
from levelseg.frames import StratifiedFolds
from levelseg.imaging import read_labels, read_scan
from levelseg.labels import LabelScheme
from levelseg.phantoms.frames import make_frame, save_frames
from levelseg.transforms import Clahed, LoadFramed, RandColourShiftd, RestoreFrameMaskd
from tests.frames.helpers import REAL_FRAMES, needs_real_frames, train
from tests.helpers import levelseg, touch

SCHEME = LabelScheme({"background": 0, "lesion": 1}, frames=True)
FRAME, MASK = (each[:, 10:] for each in make_frame(0, True, 96))


def saved(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return path


def in_16_bits(path, pixels, factor):
    assert cv2.imwrite(str(path), (pixels[..., ::-1] if pixels.ndim == 3 else pixels).astype(np.uint16) * factor)
    return path


def with_palette(values, colours):
    image = Image.fromarray(values).convert("P")
    image.putpalette(colours)
    return image


def test_a_frame_is_read_as_it_is_shown(tmp_path):
    image, grey = Image.fromarray(FRAME), np.repeat(FRAME[..., :1], 3, -1)
    (exif := Image.Exif())[0x0112] = 6
    for path, expected, tolerance in (
        (saved(tmp_path / "a.png", image.convert("RGBA")), FRAME, 0),
        (saved(tmp_path / "b.png", Image.fromarray(FRAME[..., 0])), grey, 0),
        (saved(tmp_path / "c.png", Image.fromarray(FRAME[..., 0].astype(np.uint16) * 257)), grey, 0),
        (saved(tmp_path / "c.tif", Image.fromarray(FRAME[..., 0] / np.float32(255))), grey, 0),
        (saved(tmp_path / "d.tif", Image.fromarray(FRAME[..., 0].astype(np.int32))), grey, 0),
        (in_16_bits(tmp_path / "e.png", FRAME, 257), FRAME, 0),
        (saved(tmp_path / "d.png", image.quantize()), FRAME, 3),
        (saved(tmp_path / "e.JPG", image.rotate(90, expand=True), exif=exif, quality=95), FRAME, 4),
    ):
        assert np.abs(read_scan(path, frames=True).array.astype(int) - expected).mean() <= tolerance, path
        with Image.open(path) as opened:
            np.testing.assert_array_equal(read_scan(opened, frames=True).array, read_scan(path, frames=True).array)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("pixels", [FRAME, FRAME[..., 0]], ids=["colour", "grey"])
def test_a_cameras_fewer_bits_in_a_16_bit_file_are_not_taken_for_darkness(tmp_path, suffix, bits, pixels):
    with pytest.raises(InputError, match="its white is unknown"):
        read_scan(in_16_bits(tmp_path / f"a{suffix}", pixels, 2 ** (bits - 8)), frames=True)


MASKS = {
    "1-bit.png": Image.fromarray(MASK > 0),
    "ones.png": Image.fromarray(MASK),
    "white.bmp": Image.fromarray(MASK * 255),
    "16-bit ones.png": Image.fromarray(MASK.astype(np.uint16)),
    "16-bit.png": Image.fromarray(MASK.astype(np.uint16) * 65535),
    "palette.png": with_palette(MASK, [0, 0, 0, 100, 0, 0]),
    "coloured palette.png": with_palette(MASK, [68, 1, 84, 253, 231, 37]),
    "white first.png": with_palette(1 - MASK, [255, 255, 255, 0, 0, 0]),
    "red.png": Image.fromarray(MASK[..., None] * np.uint8([255, 0, 0])),
    "transparent.png": Image.fromarray(np.dstack([MASK * 0 + 255] * 3 + [MASK * 255])),
    "red first.png": with_palette(1 - MASK, [255, 0, 0, 0, 0, 0]),
    "red on white.png": with_palette(MASK, [255, 255, 255, 255, 0, 0]),
    "no colours.png": with_palette(MASK, [0] * 6),
    "red on nothing.png": Image.fromarray(np.dstack([MASK * 0 + 255, MASK * 0, MASK * 0, MASK * 255])),
    "nearly one.tif": Image.fromarray(MASK * np.float32(0.999)),
    "grey.jpg": Image.fromarray(MASK * 128),
    "lossy.jpg": Image.fromarray(MASK * 255),
}


@pytest.mark.parametrize("name", MASKS)
def test_every_way_to_store_a_mask_gives_the_same(tmp_path, name):
    np.testing.assert_array_equal(read_labels(saved(tmp_path / name, MASKS[name]), SCHEME).array, MASK)


@pytest.mark.parametrize("name", [name for name in MASKS if name.endswith(".png")])
def test_every_way_to_store_an_empty_mask_gives_nothing(tmp_path, name):
    assert not MASK[:4, :4].any()
    assert not read_labels(saved(tmp_path / name, MASKS[name].crop((0, 0, 4, 4))), SCHEME).array.any()


@pytest.mark.parametrize("colour", [(255, 255, 255), (255, 0, 0), (128, 0, 0), (0, 128, 0)])
@pytest.mark.parametrize("quality", [20, 50, 75, 95])
def test_a_lossy_mask_keeps_its_area_in_any_colour(tmp_path, colour, quality):
    mask = make_frame(0, True, 512)[1]
    file = saved(tmp_path / "a.jpg", Image.fromarray(mask[..., None] * np.uint8(colour)), quality=quality)
    assert (read_labels(file, SCHEME).array != mask).sum() < 0.05 * mask.sum()


@pytest.mark.parametrize("peak", [0.6, 0.8, 1])
def test_probabilities_are_split_at_a_half_whatever_their_peak(tmp_path, peak):
    values = (ndimage.gaussian_filter(MASK * 255.0, 1.5) * peak).astype(np.uint8)
    mask = read_labels(saved(tmp_path / "a.png", Image.fromarray(values)), SCHEME).array
    assert mask.any() and np.array_equal(mask, values >= 128)


def test_the_frames_of_a_test_set_need_no_masks(tmp_path):
    touch(tmp_path, "train/images/a.png", "train/masks/a.png", "test/images/b.png")
    assert Split(tmp_path, 0, StratifiedFolds(SCHEME), frames=True).listing.problems == []


def test_a_mask_that_would_lose_or_gain_a_lesion_is_refused(tmp_path):
    (other := np.zeros_like(MASK))[:8, :8] = 1
    for pixels, cause in (
        (MASK * 255 + other * 85, "areas of 85 and of 255"),
        (MASK * 255 + other * 128, "areas of 128 and of 255"),
        (MASK * 255 + other, "areas of 1 and of 255"),
        (255 - MASK[..., None] * np.uint8([0, 255, 255]), "has no black"),
        (np.full((8, 8, 3), (68, 1, 84), np.uint8), "has no black"),
        (np.dstack([MASK * 255] * 3 + [MASK * 0]), "wholly transparent"),
    ):
        with pytest.raises(InputError, match=cause):
            read_labels(saved(tmp_path / "a.png", Image.fromarray(pixels)), SCHEME)
    with pytest.raises(InputError, match="no value over 255"):
        read_labels(in_16_bits(tmp_path / "a.png", np.dstack([MASK] * 3), 255), SCHEME)
    assert read_labels(saved(tmp_path / "a.png", Image.new("L", (8, 8), 255)), SCHEME).array.all()


def test_what_is_no_mask_or_frame_is_refused_by_name(tmp_path, data):
    frame = saved(tmp_path / "frame.png", Image.fromarray(FRAME))
    (tmp_path / "cut.png").write_bytes(frame.read_bytes()[:500])
    turned, source = saved(tmp_path / "turned.png", Image.fromarray(MASK.T)), read_scan(frame, True).source
    for read, cause in (
        (lambda: read_labels(frame, SCHEME), "frame.png: must be a mask"),
        (lambda: read_labels(saved(tmp_path / "3.png", Image.fromarray(MASK + MASK[::-1] * 2)), SCHEME), "shades"),
        (lambda: read_labels(turned, SCHEME, on=source), r"turned.png: .*86×96 pixels\), but has 96×86"),
        (lambda: read_scan(tmp_path / "cut.png", True), "cut.png: cannot be read"),
        (lambda: read_scan(Image.open(tmp_path / "cut.png"), True), "cut.png: cannot be read"),
        (lambda: read_scan(frame), "needs the capsule_endoscopy bundle"),
        (lambda: read_scan(data / "case_00000" / "imaging.nii.gz", True), "must be a frame"),
    ):
        with pytest.raises(InputError, match=cause):
            read()


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}.JPG", "{}_a.jpg"),
        ("images/{}.jpg", "masks/{}_a.jpg"),
        ("Images/img- ({}).png", "Annotations/ann- ({}).png"),
        ("frames/frame_{}.png", "masks/frame_{}.png"),
        ("{}.png", "{}_mask.png"),
    ],
)
def test_frames_are_paired_and_normal_only_where_that_is_said(tmp_path, image, mask):
    touch(tmp_path, *(each.format(number) for number in (1, 10) for each in (image, mask)), "a.nii.gz")
    touch(tmp_path, "Normal/images/3.png", "other/4.png")
    listing = Split(tmp_path, 0, StratifiedFolds(SCHEME), frames=True).listing
    expected = {image.format(n): mask.format(n) for n in (1, 10)} | {
        "Normal/images/3.png": "Normal/images/3.png.normal"
    }
    assert {case.image: case.label for case in listing.cases} == {
        tmp_path / a: tmp_path / b for a, b in expected.items()
    }
    (problem,) = listing.problems
    assert "4.png: has no mask" in str(problem)
    (tmp_path / "list.csv").write_text("image,label\nother/4.png,Normal\nNormal/images/3.png,\n")
    assert len(find_cases(tmp_path / "list.csv").cases) == 2
    assert find_cases(tmp_path).cases == []


def test_folds_are_stratified_and_keep_twins_together_and_check_finds_those_that_cross(tmp_path, capsys):
    save_frames(data := tmp_path / "data", range(40), size=64)
    for seed in range(1, 13, 2):
        twin = make_frame(seed, False, 64)[0] // 4 * 4 + 3
        saved(data / "normal" / f"twin_{seed:04}.jpg", Image.fromarray(np.roll(twin, 1, 0)))
    split = Split(data, 0, StratifiedFolds(SCHEME), frames=True, inner=True)
    folds = {case.name: fold for case, fold in split.folds.items()}
    assert all(folds[f"normal/twin_{n:04}"] == folds[f"normal/phantom_{n:04}"] for n in range(1, 13, 2))
    assert np.ptp(np.bincount([fold for name, fold in folds.items() if "lesion" in name])) <= 1
    groups = [{case.group or case.name for case in part} for part in split.parts.values()]
    assert sum(map(len, groups)) == len(set.union(*groups)) and sum(map(len, split.parts.values())) == 46
    assert {case.name[:6] for case in split.parts["inner"]} == {"lesion", "normal"}

    rows = [
        "normal/twin_0001.jpg,,0",
        "normal/phantom_0001.png,,1",
        "lesion/phantom_0002.png,lesion/phantom_0002_mask.png,1",
    ]
    (data / "list.csv").write_text("\n".join(["image,mask,fold", *rows]))
    assert levelseg("check", data / "list.csv", "--bundle", "capsule_endoscopy", "--output", tmp_path / "check") == 1
    assert "twin_0001.jpg: is a near twin of" in capsys.readouterr().err
    assert (tmp_path / "check" / "contact_sheet.png").exists()
    assert train(data / "list.csv", tmp_path / "run", "--inner_split", "false") == 0
    assert "The listed folds leak" in capsys.readouterr().out


def test_frames_that_drift_through_a_study_share_a_fold(tmp_path):
    random = np.random.default_rng(0)
    for patient in range(12):
        cells = random.uniform(40, 200, (16, 16, 3))
        for number in range(4):  # Each is about 17 from the last, which is no twin.
            cells += random.normal(0, 17, cells.shape)
            saved(
                tmp_path / "normal" / f"p{patient}-{number}.png", Image.fromarray(cells.clip(0, 255).astype(np.uint8))
            )
    folds = Split(tmp_path, 0, StratifiedFolds(SCHEME), frames=True).folds
    assert len({(case.name.partition("-")[0], fold) for case, fold in folds.items()}) == 12


def test_a_folder_above_the_list_makes_no_frame_normal(tmp_path):
    frame = saved(tmp_path / "healthy" / "data" / "a.png", Image.fromarray(FRAME))
    frame.with_name("list.csv").write_text(f"image,mask\n{frame},\n")
    assert find_cases(frame.with_name("list.csv"), frames=True).unlabelled == [frame]


def test_black_paint_on_a_clear_white_ground_is_a_lesion(tmp_path):
    pixels = np.full((8, 8, 4), (255, 255, 255, 0), np.uint8)
    pixels[2:4, 2:5] = 0, 0, 0, 255
    assert read_labels(saved(tmp_path / "a.png", Image.fromarray(pixels)), SCHEME).array.sum() == 6


@pytest.mark.parametrize("crop", [1, 512 / 576])
def test_a_mask_returns_to_its_place_on_the_frame(tmp_path, crop):
    given = {"image": Image.fromarray(FRAME), "label": saved(tmp_path / "a.png", MASKS["1-bit.png"])}
    data = LoadFramed(SCHEME, 192, crop)(given)
    restored = RestoreFrameMaskd()(data | {"pred": data["label"].astype(np.float32) - 0.5})["pred"]
    assert data["image"].shape == (3, 192, 192) and (restored != MASK).sum() < 0.02 * MASK.sum()


def test_a_lesion_of_one_pixel_survives_shrinking(tmp_path):
    (dot := np.zeros_like(MASK))[40, 40] = 1
    given = {"image": Image.fromarray(FRAME), "label": saved(tmp_path / "a.png", Image.fromarray(dot))}
    assert LoadFramed(SCHEME, 16)(given)["label"].sum() == 1


def test_colours_change_but_black_stays_and_clahe_keeps_the_hue():
    image = FRAME.transpose(2, 0, 1)
    shifted = RandColourShiftd("image", [8, 30, 30], prob=1).set_random_state(0)({"image": image})["image"]
    assert 2 < np.abs(shifted.astype(int) - image).mean() < 40 and not shifted[:, 0, -1].any()
    dull = image // 4 + 80
    equalised = Clahed("image")({"image": dull})["image"].astype(int)
    assert equalised[1].std() > 1.2 * dull[1].std()
    assert np.abs((equalised[0] - equalised[1]) - (dull[0].astype(int) - dull[1])).mean() < 1.5


@needs_real_frames
@pytest.mark.parametrize(("name", "frames", "lesions"), [("WCEBleedGen", 725, 360), ("giana_figure", 10, 5)])
def test_the_public_layouts_are_read_as_they_are(name, frames, lesions):
    listing = Split(REAL_FRAMES / name, 0, StratifiedFolds(SCHEME), frames=True).listing
    assert (len(listing.cases), listing.problems) == (frames, [])
    assert sum(read_labels(case.label, SCHEME).array.any() for case in listing.cases) == lesions


def test_a_contact_sheet_in_the_data_folder_is_no_frame(tmp_path, monkeypatch):
    save_frames(tmp_path, range(12), size=32)
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        assert levelseg("check", ".", "--bundle", "capsule_endoscopy") == 0
        assert len(read_csv(tmp_path / "levelseg_check" / "check.csv")) == 12
