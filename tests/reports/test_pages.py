"""Both reports, in a real browser."""

import csv
import io
import os
import shutil

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from levelseg.csv_files import read_csv
from levelseg.imaging import read_scan
from levelseg.phantoms.frames import make_frame
from levelseg.reports.planes import PIXELS, three_planes
from tests.frames.helpers import STORED_RUN
from tests.helpers import levelseg, orientations, small_ct, train, write

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
NAMES = ["<b>x", "=1+1", '"><img src=x onerror=alert(1)>', "naïve & $x$", "e", "f"]


@pytest.fixture(scope="module")
def open_page():
    if not BROWSER and not os.environ.get("CI"):
        pytest.skip("there is no Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)

        def open_alone(path, folder):
            """A copy, away from the files that were written with it."""
            page, faults = browser.new_context(offline=True).new_page(), []
            for event in ("request", "console", "pageerror", "dialog"):
                page.on(event, lambda fault: faults.append(fault))
            page.goto(shutil.copy(path, folder / "alone.html").as_uri())
            assert len(faults) == 1, faults  # The request for the page itself.
            assert page.evaluate(
                "document.images.length && [...document.images].every(each => each.naturalWidth > 280)"
            )
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert not page.locator("b").count()
            return page

        yield open_alone
        browser.close()


@pytest.fixture
def oddly_named(data, tmp_path):
    for name, case in zip(NAMES, sorted(data.iterdir()), strict=True):
        shutil.copytree(case, tmp_path / "scans" / name)
    return tmp_path / "scans"


def column(page, number):
    return page.locator("table").first.locator(f"td:nth-child({number})").all_inner_texts()


def assert_no_formula(folder):
    for table in folder.glob("*.csv"):
        assert not any(cell.startswith("=") for row in csv.reader(io.StringIO(table.read_text())) for cell in row)


def test_a_folders_report_lists_flagged_scans_first_sorts_and_shows_each_lesion(open_page, run, oddly_named, tmp_path):
    write(oddly_named / "z_nothing.nii.gz", small_ct())
    (oddly_named / "z_torn.nii.gz").write_text("no scan")
    out = tmp_path / "out"
    assert levelseg("segment", run, oddly_named, out) == 1
    page, rows = open_page(out / "report.html", tmp_path), read_csv(out / "results.csv")
    flagged = {row["input"] for row in rows if row["flags"] or row["status"] == "failed"}
    assert {"z_nothing.nii.gz", "z_torn.nii.gz"} <= flagged == set(column(page, 1)[: len(flagged)])
    assert sorted(column(page, 1)) == [row["input"] for row in rows] and len(flagged) < len(rows)

    volumes = sorted((row["kidney_ml"] for row in rows if row["kidney_ml"]), key=float)
    for expected in (volumes, volumes[::-1]):
        page.get_by_role("button", name="kidney ml").click()
        assert column(page, 5) == [*expected, ""]
    lesions = [lesion["input"] for lesion in read_csv(out / "lesions.csv")]
    for name in (f"{name}/imaging.nii.gz" for name in NAMES):
        page.get_by_role("link", name=name, exact=True).click()
        assert page.locator("section:target h2").inner_text() == name
        assert page.locator("section:target img").count() == min(20, max(1, lesions.count(name)))
    assert_no_formula(out)


def test_a_comparisons_report_has_its_verdict_figures_and_cases(open_page, run, oddly_named, tmp_path):
    cases = [f"{name}/imaging.nii.gz,{name}/segmentation.nii.gz,{int(name == 'e')}" for name in (*NAMES[:2], "e")]
    (oddly_named / "cases.csv").write_text("\n".join(["image,label,fold", *cases]))
    runs, out = [tmp_path / "<b>old", tmp_path / "=new"], tmp_path / "out"
    assert train(oddly_named, runs[0]) == train(oddly_named, runs[1], "--init", run, "--learning_rate", 0.0001) == 0
    assert levelseg("compare", *runs, "--output", out) == 0
    page = open_page(out / "report.html", tmp_path)
    assert page.locator("li").inner_text().startswith("=new against <b>old. ")
    assert [caption.partition(":")[0] for caption in sorted(page.locator("figcaption").all_inner_texts())[:2]] == NAMES[
        :2
    ]
    assert page.locator("img").count() == len(list(out.glob("*.pdf"))) - 1 == 5  # The table of Dice is shown as text.
    assert_no_formula(out)


@settings(max_examples=6)
@given(orientations)
def test_the_planes_are_as_radiologists_view_them(orientation):
    hu = np.full((41, 41, 41), -1000, np.int16)
    hu[5:, 5:, 5:], hu[20:, 20:, 20:] = -100, 300  # Bright towards the right, the front and the head.
    scan = read_scan(nib.Nifti1Image(hu, np.diag([2.0, 2, 2, 1])).as_reoriented(orientation))
    strip = np.array(Image.open(io.BytesIO(three_planes(scan, scan.array < -2000, (42, 42, 42), 50, (-100, 300)))))
    for plane in range(3):
        quarters = strip[40::110, plane * (PIXELS + 4) :, 0][:, [40, 150]]
        assert (quarters > 128).tolist() == [[True, False], [False, False]]


def test_a_mark_on_a_studys_timeline_leads_to_its_event(open_page, tmp_path):
    (folder := tmp_path / "in" / NAMES[2]).mkdir(parents=True)
    for number in range(120):
        Image.fromarray(make_frame(number, number % 4 == 0, 64)[0]).save(folder / f"{NAMES[0]} {number}.png")
    assert levelseg("segment", STORED_RUN, tmp_path / "in", tmp_path / "out", "--event_gap_frames", 0) == 0
    page, events = open_page(tmp_path / "out" / "report.html", tmp_path), read_csv(tmp_path / "out" / "events.csv")
    marks, last = page.locator("svg a"), page.locator(f"#event-{len(events)}")
    assert marks.count() == page.locator("img").count() == len(events) > 12
    expect(last).not_to_be_in_viewport()
    marks.last.click()
    expect(last).to_be_in_viewport()
    expect(last).to_contain_text(events[-1]["likeliest"])
