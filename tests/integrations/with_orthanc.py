"""Run by test_orthanc.py in a network namespace, since Orthanc listens on every address."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from playwright.sync_api import expect

from covid_bundle import load_study
from covid_bundle.phantoms.anatomy import make_phantom
from tests.browser import chromium_page
from tests.integrations.dicom_peers import Node
from tests.integrations.servers import label_server, orthanc_server
from tests.support import assert_same_result, explain, json_lines, read_rows, run_command, slices_of, wait_for

WEB, DICOM = "http://127.0.0.1:8042/dicom-web", "ORTHANC@127.0.0.1:4242"
# For each image that OHIF lays a segmentation over: how many pixels are marked, and the sum of their places.
LAID_OVER = """() => {
  const [segmentation] = window.services.segmentationService.getSegmentations();
  const images = segmentation?.representationData.Labelmap.imageIds?.map((id) => window.cornerstone.cache.getImage(id));
  const counted = images?.map((image) => [
    image.referencedImageId.match(/instances.([\\d.]+)/)[1],
    image.voxelManager.getScalarData().reduce((sum, value, at) => value ? [sum[0] + 1, sum[1] + at] : sum, [0, 0]),
  ]);
  return counted?.some(([, [count]]) => count) && Object.fromEntries(counted);
}"""


@pytest.fixture
def orthanc(tmp_path):
    with orthanc_server(tmp_path / "orthanc") as client:
        yield client


def upload(orthanc, datasets):
    """Returns Orthanc's ids."""
    ids = []
    for dataset in datasets:
        dataset.save_as(buffer := io.BytesIO(), enforce_file_format=True)
        ids.append(orthanc.post("/instances", content=buffer.getvalue()).raise_for_status().json()["ID"])
    return ids


def filed(orthanc, modality):
    """The Orthanc study of each series."""
    series = orthanc.get("/series?expand").json()
    return [each["ParentStudy"] for each in series if each["MainDicomTags"]["Modality"] == modality]


def open_in_ohif(page, label, mode, study_uid):
    page.add_init_script("localStorage.setItem('shownTours', '[\"basicViewerTour\"]')")
    page.goto(f"{label.base_url}/ohif/{mode}?StudyInstanceUIDs={study_uid}")
    page.get_by_text("Confirm and hide").click(timeout=120_000)


def assert_laid_over_lungs(page, datasets, phantom):
    shown = page.wait_for_function(LAID_OVER, polling=500, timeout=120_000).json_value()
    counts, sums = np.transpose([shown[dataset.SOPInstanceUID] for dataset in datasets])
    lungs = phantom.lungs[::-1].reshape(len(datasets), -1)
    np.testing.assert_allclose(counts, lungs.sum(1), atol=0.12 * lungs.sum(1).max())
    assert sums.sum() / counts.sum() == pytest.approx(np.nonzero(lungs)[1].mean(), rel=0.03)


def test_predict_and_cohort_read_from_dicomweb_and_sending_twice_files_once(orthanc, phantom, expected, tmp_path):
    upload(orthanc, [*slices_of(phantom.study, "1"), *slices_of(phantom.study, "2")])
    upload(orthanc, slices_of(phantom.study, "3", Modality="MR")[:2])
    assert sorted(each["accession"] for each in json_lines(run_command("predict", WEB, "--json"))) == ["A1", "A2"]
    (tmp_path / "wanted.txt").write_text("A2\nA9\n")
    for number, destination in enumerate((WEB, DICOM)):
        options = ("--accessions", tmp_path / "wanted.txt", "--send", destination, "--output", tmp_path / str(number))
        found, missing = json_lines(run_command("predict", WEB, "--json", *options))
        assert_same_result(found, expected["chest"])
        assert "A9 finds no CT study" in missing["reason"]
        assert orthanc.get("/statistics").json()["CountInstances"] == 66 + 8
    assert filed(orthanc, "SR") == filed(orthanc, "SEG") and len(orthanc.get("/studies").json()) == 3

    (tmp_path / "sheet.csv").write_text("patient,label\n2,covid\n")
    run_command("cohort", WEB, "--labels", tmp_path / "sheet.csv", "--output", tmp_path / "cohort.csv")
    ((row,), (study,)) = read_rows(tmp_path / "cohort.csv"), (tmp_path / "cohort_studies").iterdir()
    assert (tmp_path / row["image"], len(list(study.iterdir()))) == (study, 32)


def test_a_case_is_finished_in_ohif(orthanc, phantom, tmp_path):
    upload(orthanc, datasets := slices_of(phantom.study))
    with label_server(WEB, tmp_path) as label, chromium_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request))
        offered = label.post("/activelearning/random").json()["StudyInstanceUID"]
        open_in_ohif(page, label, "monai-label", offered)
        page.wait_for_function("() => window.cornerstone?.cache.getVolumes()[0]?.loadStatus.loaded", timeout=120_000)
        page.locator(".monaiLabelPanel .actionButton").first.click()
        expect(page.locator("#covid-bundle [name=result]")).to_contain_text("covid (0.", timeout=60_000)
        page.locator(".modelSelector select").first.select_option("outlines")
        page.locator(".modelSelector button").first.click()
        assert_laid_over_lungs(page, datasets, phantom)
        page.get_by_label("Brush", exact=True).select_option("consolidation")
        axial = page.locator(".cornerstone-canvas").first.bounding_box()
        page.mouse.click(axial["x"] + axial["width"] / 2, axial["y"] + axial["height"] / 2, delay=500)
        page.get_by_label("Reader").fill("Reader A")
        page.get_by_label("Class", exact=True).select_option("covid")
        page.get_by_role("button", name="Submit label").click()
        expect(page.locator("#covid-bundle [name=message]")).to_have_text("Saved.", timeout=30_000)
        elsewhere = [each for each in requests if not each.url.startswith((str(label.base_url), "blob:", "data:"))]
        assert {each.failure for each in elsewhere} <= {"csp"}  # our policy stops them before they leave
    run_command("label", WEB, "--work", tmp_path / "work", "--export", tmp_path / "labels")
    (row,) = read_rows(tmp_path / "labels/cohort.csv")
    assert row["label"] == "covid"
    marked, offered = (
        load_study(tmp_path / "labels" / row["lesion_mask"]).hu > 0,
        explain(phantom.study).slices.lungs.mask() >= 3,
    )
    assert (marked >= offered).all()
    np.testing.assert_allclose(np.argwhere(marked > offered).mean(0), np.divide(marked.shape, 2), atol=2)  # the dab


def test_twenty_interleaved_studies_survive_two_kills_and_a_destination_that_is_down(orthanc, tmp_path):
    phantoms = [make_phantom(seed, lesion_share=0.3 * (seed % 2), shape=(24, 64, 64)) for seed in range(20)]
    studies = [slices_of(phantom.study, str(seed)) for seed, phantom in enumerate(phantoms)]
    interleaved = upload(orthanc, [dataset for same_height in zip(*studies, strict=True) for dataset in same_height])

    def route(instances):
        """As a PACS does: again and again, until it has been taken."""
        for start in range(0, len(instances), 30):
            wait_for(
                lambda start=start: (
                    orthanc.post("/modalities/node/store", json=instances[start : start + 30]).is_success
                )
            )

    with Node(tmp_path, "--send", "ORTHANC@127.0.0.1:4243") as node, ThreadPoolExecutor() as pool:
        orthanc.put("/modalities/node", json={"AET": "COVIDBUNDLE", "Host": "127.0.0.1", "Port": node.port})
        routing = pool.submit(route, interleaved)
        wait_for(lambda: len(list(node.output.glob(".node/images/*/*"))) > 100)
        node.kill_and_restart()
        wait_for(lambda: len(node.results()) >= 5)
        node.kill_and_restart()
        routing.result()
        wait_for(lambda: "tried again" in node.log.read_text())
        with orthanc_server(tmp_path / "destination", 8043, 4243) as destination:
            wait_for(lambda: len(filed(destination, "SR")) >= 20 and not node.images())
            for modality in ("SR", "SEG"):
                assert sorted(filed(destination, modality)) == sorted(orthanc.get("/studies").json())
            for instance in destination.get("/instances").json():
                orthanc.post("/instances", content=destination.get(f"/instances/{instance}/file").content)
    assert {result["coverage"] for result in node.results()} == {"whole"}

    with label_server(WEB, tmp_path) as label, chromium_page() as page:
        open_in_ohif(page, label, "viewer", studies[7][0].StudyInstanceUID)
        page.get_by_text("covid-bundle outlines").first.dblclick()
        page.locator("[data-cy=yes-hydrate-btn]").click()
        assert_laid_over_lungs(page, studies[7], phantoms[7])
