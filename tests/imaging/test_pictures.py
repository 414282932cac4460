"""Pictures get a label only if they show a chest, and a folder of them can be one study."""

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageDraw

from covid_bundle import Predictor, load_study
from covid_bundle.imaging import find_scan
from covid_bundle.imaging.picture_check import looks_like
from tests.support import json_lines, read_rows, run_command, save_slice_pictures


@pytest.fixture(scope="module")
def pictures(phantom, tmp_path_factory):
    return save_slice_pictures(phantom.study, tmp_path_factory.mktemp("pictures") / "export" / "17")


def test_a_stack_is_read_in_natural_order(pictures, phantom):
    study = next(find_scan(pictures, stack=True).read())
    assert np.abs(study.hu - phantom.study.hu.clip(max=150)).mean() < 50
    assert study.grid.numbers == list(range(32, 0, -1))


def test_a_stack_gets_its_volumes_label_and_no_millilitres(pictures, expected, tmp_path):
    options = ("--stack", "--report", "--masks", "--json", "--output", tmp_path)
    (result,) = json_lines(run_command("predict", pictures.parent, *options))
    assert (result["label"], result["coverage"]) == (expected["chest"]["label"], "whole")
    assert (result["lungs"], result["lung_mm"], result["slices"][0]["z_mm"]) == (None, None, None)
    assert "without the geometry" in result["not_written"]["masks"]
    assert "(ml)" not in (tmp_path / result["files"]["report"]).read_text()


def test_a_stack_is_a_row_of_a_table(pictures, tmp_path):
    (tmp_path / "sheet.csv").write_text("patient,label\n17,covid\n")
    run_command(
        "cohort", pictures.parent, "--stack", "--labels", tmp_path / "sheet.csv", "--output", tmp_path / "t.csv"
    )
    assert [row["patient"] for row in read_rows(tmp_path / "t.csv")] == ["17"]
    (report,) = json_lines(run_command("evaluate", "shipped", tmp_path / "t.csv", "--json"))
    assert (report["n"], report["unit"], report["accuracy"]) == (1, "study", 1)


def test_pictures_of_unlike_sizes_are_no_stack(phantom, tmp_path):
    save_slice_pictures(phantom.study, tmp_path)
    Image.new("L", (20, 20)).save(tmp_path / "9.png")
    assert "differ in size" in Predictor().predict(tmp_path, stack=True).reason


def test_only_a_slice_with_lung_gets_a_label(pictures, phantom):
    results = Predictor().predict_all(pictures, modality="ct")
    for result in results:
        share = phantom.lungs[-int(result.source.rpartition("/")[2].removesuffix(".png"))].mean()
        if share == 0 or share > 0.1:
            assert (result.status == "no_lung") == (share == 0)


def test_a_photo_or_a_page_of_text_gets_no_label(tmp_path):
    Image.open(get_sample_data("grace_hopper.jpg")).save(tmp_path / "photo.jpg")
    page = Image.new("L", (600, 800), 255)
    ImageDraw.Draw(page).text((30, 30), "Dose report: CTDIvol 7.1 mGy\n" * 20, 0, font_size=22)
    page.save(tmp_path / "page.png")
    assert [result.label for result in Predictor().predict_all(tmp_path, modality="ct")] == [None, None]
    assert not looks_like("xray", [load_study(path).grey for path in tmp_path.iterdir()]).any()


def test_only_an_upright_frontal_chest_is_a_radiograph_to_score(data):
    frontal = load_study(data / "dicom_forms/radiograph_monochrome1.dcm").grey
    ct_slice = load_study(data / "ct_slices" / read_rows(data / "ct_slices/by_image.csv")[0]["image"]).grey
    others = [np.rot90(frontal), frontal[::-1], frontal[: len(frontal) // 4], ct_slice]
    assert looks_like("xray", [frontal, *others]).tolist() == [True, False, False, False, False]


def test_the_shipped_model_knows_the_slices_that_it_was_trained_on(data, tmp_path):
    rows = [row for row in read_rows(data / "ct_slices/by_patient.csv") if row["site"] == "sarscov2"]
    for split, seen in (("train", 8), ("test", 0)):
        own = [row for row in rows if row["split"] == split][::50][:8]
        lines = (f"{data / 'ct_slices' / row['image']},{row['label']}" for row in own)
        (tmp_path / "table.csv").write_text("\n".join(["image,label", *lines]))
        (report,) = json_lines(run_command("evaluate", "shipped", tmp_path / "table.csv", "--json"))
        assert report["seen_in_training"] == seen
