import weakref

import nibabel as nib
import numpy as np
from PIL import Image, ImageColor

from levelseg.config.bundles import read_label_scheme, training_files
from levelseg.imaging import read_scan
from levelseg.reports.colours import class_colour
from levelseg.reports.contact_sheet import CASES_PER_SHEET, Thumbnail, draw_contact_sheets, make_thumbnail


def test_a_thumbnail_has_the_patients_proportions_and_right_on_its_left():
    hu, mask = np.full((40, 10, 5), -1000, np.int16), np.zeros((40, 10, 5), np.uint8)
    hu[30:38, 6:9, 1], mask[30:38, 6:9, 1] = 200, 2
    scan = read_scan(nib.Nifti1Image(hu, np.diag([1.0, 2, 3, 1])))
    pixels = np.asarray(make_thumbnail("a", scan, mask, (-100, 200)).picture)
    outline = np.argwhere((pixels == ImageColor.getrgb(class_colour(2))).all(-1))
    assert pixels.shape == (140, 280, 3) and tuple(pixels[35, 42]) == (255, 255, 255)
    assert (outline.min(0).tolist(), outline.max(0).tolist()) == ([14, 14], [55, 69])


def test_sheets_are_drawn_as_they_fill_and_replace_earlier_ones(tmp_path):
    pictures, held = [], []

    def thumbnails(number):
        for _ in range(number):
            pictures.append(weakref.ref(picture := Image.new("RGB", (8, 8))))
            held.append(sum(each() is not None for each in pictures))
            yield Thumbnail("Ünal\n$Ω$ \udcff" * 20, picture)

    scheme = read_label_scheme(training_files("kidney_ct"))
    for number, sheets in ((3 * CASES_PER_SHEET + 1, 4), (2, 1)):
        draw_contact_sheets(thumbnails(number), scheme, tmp_path)
        assert len(list(tmp_path.iterdir())) == sheets
    assert max(held) <= 2 * CASES_PER_SHEET
