"""The pages, driven as a reader would."""

import re
from datetime import date

import numpy as np
import pytest
from playwright.sync_api import expect

from covid_bundle.phantoms.anatomy import make_phantom
from covid_bundle.phantoms.export import dicom_slices
from tests.browser import chromium_page, pixels
from tests.support import cut, json_lines, run_command, save_dicom, slices_of

HOSTILE = "</script><img src=x onerror=f()>"
SCANS = {date(2020, 4, 11): 0.6, date(2020, 4, 1): 0.15, date(2020, 4, 21): 0}


@pytest.fixture(scope="module")
def results(phantom, tmp_path_factory):
    """By the name of each study's folder, with the address of its page."""
    folder = tmp_path_factory.mktemp("pages")
    datasets = slices_of(phantom.study, HOSTILE, SeriesDescription=HOSTILE, AccessionNumber="A1")
    for dataset in datasets:
        dataset.InstanceNumber += 100
    save_dicom(datasets, folder / "in/chest")
    for day, share in SCANS.items():
        save_dicom(dicom_slices(make_phantom(5, lesion_share=share).study, "0412", day), folder / f"in/{day}")
    part = cut(make_phantom(5, lesion_share=1).study, np.s_[18:22])
    save_dicom(dicom_slices(part, "0412", date(2020, 4, 5)), folder / "in/part")
    found = json_lines(run_command("predict", folder / "in", "--report", "--json", "--output", folder / "out"))
    found = {
        each["source"].rpartition("/")[2]: each | {"page": (folder / "out" / each["files"]["report"]).as_uri()}
        for each in found
    }
    return found | {"index": {"page": (folder / "out/index.html").as_uri()}}


@pytest.fixture(scope="module")
def page():
    with chromium_page() as page:
        complaints = []
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or complaints.append(request.url))
        yield page
    assert complaints == []


def number(page):
    return int(page.locator("#number").inner_text().split()[1])


def on_screen(page, study, rows, columns):
    """Where pixels of a slice are in a screenshot of the viewer."""
    a, d, e, f = page.evaluate(
        """() => { const view = document.getElementById("axial");
                   const m = view.getScreenCTM(), box = view.getBoundingClientRect();
                   return [m.a, m.d, m.e - box.x, m.f - box.y] }"""
    )
    return (np.add(rows, 0.5) * study.spacing[1] * d + f), (np.add(columns, 0.5) * study.spacing[2] * a + e)


def test_the_wheel_the_keys_and_the_coronal_view_reach_every_slice_by_its_pacs_number(page, results):
    page.goto(results["chest"]["page"])
    first = number(page)
    page.locator("#axial").hover()
    page.mouse.wheel(0, 100)
    expect(page.locator("#number")).to_have_text(f"Image {first + 1}")
    for _ in range(4):
        page.keyboard.press("PageUp")
    seen = {}
    for _ in range(33):
        seen[number(page)] = page.locator("#axial .grey").get_attribute("href")
        page.keyboard.press("ArrowDown")
    assert (list(seen), len(set(seen.values()))) == (list(range(101, 133)), 32)
    box = page.locator("#coronal image").first.bounding_box()
    page.mouse.click(box["x"] + 20, box["y"] + box["height"] * 7.5 / 32)
    assert number(page) == 108


def test_the_outlines_lie_around_the_lesions_and_can_be_switched_off(page, results, phantom):
    page.goto(results["chest"]["page"])
    lesions = phantom.lesions[132 - number(page)]
    red, green, blue = np.moveaxis(pixels(page.locator("#axial")), 2, 0)
    drawn = np.transpose(np.nonzero((red - blue > 120) & (green - blue > 100)))
    true = np.transpose(on_screen(page, phantom.study, *np.nonzero(lesions)))
    assert len(drawn) > 50
    assert np.quantile(np.linalg.norm(drawn[:, None] - true, axis=2).min(1), 0.9) < 10
    page.keyboard.press("o")
    assert np.ptp(pixels(page.locator("#axial")), 2).max() < 120  # only the fringes of letters have any colour
    marks = {text.text_content(): text.bounding_box()["x"] for text in page.locator("#axial text").all()}
    assert marks["R"] < marks["L"]


@pytest.mark.parametrize(("window", "level", "width"), [("Lung", -600, 1500), ("Soft tissue", 40, 400)])
def test_each_window_shows_the_greys_of_a_pacs(page, results, phantom, window, level, width):
    page.goto(results["chest"]["page"])
    page.get_by_label(window, exact=True).check()
    page.get_by_label("Outlines").uncheck()
    hu = phantom.study.hu[132 - number(page)]
    rows, columns = np.mgrid[30:70, 25:95].reshape(2, -1)
    shown = pixels(page.locator("#axial"))[(*np.array(on_screen(page, phantom.study, rows, columns), int), 0)]
    assert np.median(np.abs(shown - np.clip((hu[rows, columns] - level) / width + 0.5, 0, 1) * 255)) < 5


def test_users_text_stays_text_and_the_limits_stand_beside_the_result(page, results):
    page.goto(results["chest"]["page"])
    assert page.title() == f"Patient {HOSTILE}, 2020-03-13, accession A1"
    expect(page.get_by_text("other pneumonia poorly")).to_be_in_viewport()
    assert page.locator("img").count() == 0
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) <= 2


def column(page, index):
    return page.locator(f"#studies tbody tr:visible td:nth-child({index})").all_inner_texts()


def test_the_index_sorts_and_filters(page, results):
    page.goto(results["index"]["page"])
    assert HOSTILE in column(page, 1)
    page.get_by_role("button", name="Date").click()
    assert column(page, 3) == ["2020-03-13", "2020-04-01", "2020-04-05", "2020-04-11", "2020-04-21"]
    for is_falling in (True, False):
        page.get_by_role("button", name="Lung (ml)").click()
        volumes = list(map(int, column(page, 9)))
        assert volumes == sorted(volumes, reverse=is_falling)
    page.get_by_label("Search").fill("0412 2020-04-2")
    assert column(page, 4) == ["clear"]
    page.get_by_label("Search").fill("")
    page.get_by_label("Result").select_option("clear")
    assert set(column(page, 4)) == {"clear"}


def test_a_patients_view_plots_her_whole_chests_in_time(page, results):
    page.goto(results["index"]["page"])
    page.get_by_role("link", name="0412", exact=True).first.click()
    shares = [results[str(day)]["lungs"]["opacity_percent"] for day in sorted(SCANS)]
    xs, ys = np.transpose(
        [[each.bounding_box()[axis] for axis in "xy"] for each in page.locator(".patient circle").all()]
    )
    assert (xs[1] - xs[0], np.corrcoef(ys, shares)[0, 1]) == pytest.approx((xs[2] - xs[1], -1), abs=0.01)
    changes = page.locator(".patient td:last-child").all_inner_texts()
    assert changes == ["", "", *(f"{change:+.1f}" for change in np.diff(shares))]
