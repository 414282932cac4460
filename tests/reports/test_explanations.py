import os
import re
import shutil
from itertools import product

import nibabel
import numpy as np
import pytest
import SimpleITK
import torch
from monai.visualize import GradCAM

from covid_bundle import load_network, load_study
from covid_bundle.formats import HEAT_ONNX
from covid_bundle.inference import load_model
from covid_bundle.phantoms.anatomy import make_phantom
from covid_bundle.reports.volumes import heat_percent
from tests.support import ROOT, cut, explain, json_lines, run_command, save_dicom, save_slice_pictures, slices_of


def peaks_in_lesions(phantoms, model=None):
    pairs = [zip(heat_percent(explain(each.study, model)), each.lesions, strict=True) for each in phantoms]
    return np.mean([lesions.flat[heat.argmax()] for own in pairs for heat, lesions in own if lesions.any()])


def test_the_shipped_models_heat_is_monais_grad_cam(phantom):
    explanation = explain(phantom.study)
    image = explanation.info.pooling.key_slices(explanation.scores)[0]
    network = load_network()
    network.register_forward_hook(lambda *call: call[2][:, 1:].logsumexp(1, True) - call[2][:, :1])
    cam = GradCAM(network, "network.mix", postprocessing=lambda heat: heat)
    batch = torch.from_numpy(explanation.slices.images[image])[None, None] / 255
    # MONAI's lies half a cell down and right.
    plain, mirrored = (cam(each, class_idx=0)[0, 0].detach().roll((-4, -4), (0, 1)) for each in (batch, batch.flip(3)))
    theirs, ours = (plain + mirrored.flip(1)).numpy(), explanation.heat(image)
    assert np.corrcoef(ours[theirs > 0], theirs[theirs > 0])[0, 1] > 0.9


def test_the_heat_peaks_in_a_phantoms_lesions():
    forms = product(range(6), [(40, 128, 128), (32, 160, 200), (40, 256, 256)])
    assert peaks_in_lesions(make_phantom(seed, lesion_share=0.3, shape=shape) for seed, shape in forms) >= 0.9


def test_a_network_without_scores_for_places_gets_its_heat_by_occlusion(tmp_path):
    for folder in ("models", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / HEAT_ONNX).unlink()
    phantoms = (make_phantom(seed, lesion_share=0.3) for seed in range(4))
    assert peaks_in_lesions(phantoms, load_model(tmp_path)) >= 0.9


def test_a_slice_is_only_as_hot_as_it_is_likely_to_be_abnormal(phantom):
    explanation = explain(phantom.study)
    abnormal = 1 - explanation.scores[:, 0]
    peaks = [explanation.heat(image).max() for image in range(len(abnormal))]
    np.testing.assert_allclose(peaks, np.where(abnormal < 0.2, 0, abnormal), atol=1e-4)
    assert min(peaks) == 0


def test_a_heat_map_lies_on_the_grid_of_its_dicom_series(phantom, tmp_path):
    study = save_dicom(slices_of(phantom.study), tmp_path / "study")
    (result,) = json_lines(run_command("predict", study, "--heat-maps", "--json", "--output", tmp_path / "out"))
    path = tmp_path / "out" / result["files"]["heat_map"]
    ours, theirs = (
        SimpleITK.ReadImage(path),
        SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(study)),
    )
    for geometry in ("GetSize", "GetOrigin", "GetSpacing", "GetDirection"):
        np.testing.assert_allclose(getattr(ours, geometry)(), getattr(theirs, geometry)(), atol=1e-3)
    assert phantom.lesions.flat[load_study(path).hu.argmax()]
    assert 50 < nibabel.load(path).get_fdata().max() <= 100


def test_every_study_gets_a_page_and_a_line_in_the_index(export, expected, run, tmp_path):
    for model, folder in ((), tmp_path / "shipped"), (("--model", run), tmp_path / "own"):
        results = json_lines(run_command("predict", export, "--report", "--json", "--output", folder, *model))
        links = re.findall(r'href="\./(.*?)"', (folder / "index.html").read_text())
        assert sorted(links) == sorted(each["files"]["report"] for each in results)
        assert len(links) == len(expected)
        for result in results:
            page = (folder / result["files"]["report"]).read_text()
            assert page.count("<figure data-place") == (6 if result["status"] == "ok" else 0)
            assert ("No score" in page) == (result["status"] != "ok")
            assert str(export) not in page
            assert not re.search(r'(src|href)="(?!data:)', page)


@pytest.mark.parametrize("name", ["MUELLER_Anna", "müller", "scan 03.02.1961", "张伟", "23.3.1957"])
def test_no_page_has_the_patients_name_even_from_a_folder(phantom, tmp_path, name):
    own = {"SpecificCharacterSet": "ISO_IR 192", "PatientName": "Müller^Anna", "PatientBirthDate": "19610203"}
    save_dicom(slices_of(phantom.study, **own), tmp_path / "in/whole" / name)
    cut = save_dicom(slices_of(phantom.study, "P2", **own), tmp_path / "in/cut" / name, f"{name} ") / f"{name} 003"
    cut.write_bytes(cut.read_bytes()[:300])
    run_command("predict", tmp_path / "in", "--report", "--output", tmp_path / "out")
    pages = [re.sub(r'"data:.*?"', "", page.read_text()) for page in (tmp_path / "out").glob("*.html")]
    assert len(pages) == 3
    assert not re.search(r"(?i)ller|anna|1961|张|1957", "".join([*pages, *os.listdir(tmp_path / "out")]))


def test_a_picture_gets_a_page_and_says_why_it_has_no_more(phantom, tmp_path):
    picture = save_slice_pictures(phantom.study, tmp_path) / "16.png"
    options = ("--modality", "ct", "--report", "--heat-maps", "--dicom", "--json", "--output", tmp_path / "out")
    (result,) = json_lines(run_command("predict", picture, *options))
    assert result["label"]
    assert (set(result["files"]), set(result["not_written"])) == ({"report"}, {"heat_map", "dicom"})


def test_the_page_has_the_measurements_also_for_a_part_without_a_score(phantom, tmp_path):
    save_dicom(slices_of(phantom.study, "A"), tmp_path / "in/chest")
    save_dicom(slices_of(cut(make_phantom(4).study, np.s_[18:22]), "B"), tmp_path / "in/slab")
    results = json_lines(run_command("predict", tmp_path / "in", "--report", "--json", "--output", tmp_path / "out"))
    chest, slab = ((tmp_path / "out" / result["files"]["report"]).read_text() for result in results)
    assert f"<b>{results[0]['lungs']['opacity_percent']:.1f} %</b>" in chest
    assert ("Left lower zone" in chest, "likeliest class" in chest) == (True, True)
    assert all(words in slab for words in ("No score: incomplete", "cannot clear the chest", 'class="outlines"'))
