import re
from itertools import product

import nibabel
import numpy as np
import pytest
import SimpleITK
import torch
from monai.visualize import GradCAM

from covid_bundle import Predictor, load_study
from covid_bundle.formats import WEIGHTS
from covid_bundle.imaging import as_scan
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.networks import SliceClassifier
from covid_bundle.phantoms.anatomy import make_phantom
from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.grad_cam import GradCam, _explained_layer
from covid_bundle.reports.volumes import heat_percent
from covid_bundle.training import build_network, load_weights
from tests.support import json_lines, run_command, save_dicom, save_picture, slices_of


def explain(predictor, study):
    prepared = PreparedStudy.of(as_scan(study), predictor.model)
    return Explanation(prepared, prepared.conclude(predictor.network(prepared.images)))


def test_grad_cam_is_monais_where_there_is_heat(phantom):
    model, explanation = Predictor().model, explain(Predictor(), phantom.study)
    images = explanation.slices.images[model.info.pooling.key_slices(explanation.scores)[:1]]
    network = load_weights(build_network(model.info), model.file(WEIGHTS)).eval()
    network.register_forward_hook(lambda *call: call[2][:, 1:].logsumexp(1, True) - call[2][:, :1])
    cam = GradCAM(network, "network.mix", postprocessing=lambda heat: heat)
    batch = torch.from_numpy(images)[:, None] / 255
    # MONAI's lies half a cell down and right.
    plain, mirrored = (cam(each, class_idx=0)[0, 0].detach().roll((-4, -4), (0, 1)) for each in (batch, batch.flip(3)))
    theirs, ours = (plain + mirrored.flip(1)).numpy(), GradCam(model)(images)[0]
    assert np.corrcoef(ours[theirs > 0], theirs[theirs > 0])[0, 1] > 0.9


@pytest.mark.parametrize("name", ["covid_resnet", "wcnn4", "svrnet", "resnet18", "efficientnet_b0"])
def test_any_network_has_a_layer_to_explain(name):
    network, shapes = SliceClassifier(name=name, num_classes=2, image_size=96).eval(), []
    layer = _explained_layer(network, 96)
    layer.register_forward_hook(lambda *call: shapes.append(call[2].shape[2:]))
    network(torch.zeros(1, 1, 96, 96))
    assert shapes == [(12, 12)]


def test_the_heat_peaks_in_a_phantoms_lesions(tmp_path):
    predictor, hits = Predictor(), []
    for seed, shape in product(range(6), [(40, 128, 128), (32, 160, 200), (40, 256, 256)]):
        phantom = make_phantom(seed, lesion_share=0.3, shape=shape)
        heat = heat_percent(explain(predictor, phantom.study))
        hits += [
            lesions.flat[own.argmax()] for own, lesions in zip(heat, phantom.lesions, strict=True) if lesions.any()
        ]
    assert np.mean(hits) >= 0.9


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
            assert page.count('class="heat"') == (6 if result["status"] == "ok" else 0)
            assert ("No score" in page) == (result["status"] != "ok")
            assert str(export) not in page
            assert not re.search(r'(src|href)="(?!data:)', page)


@pytest.mark.parametrize("name", ["MUELLER_Anna", "müller", "scan 03.02.1961"])
def test_no_page_has_the_patients_name_even_from_a_folder(phantom, tmp_path, name):
    own = {"SpecificCharacterSet": "ISO_IR 192", "PatientName": "Müller^Anna", "PatientBirthDate": "19610203"}
    save_dicom(slices_of(phantom.study, SeriesDescription="<script>", **own), tmp_path / "in/whole" / name)
    cut = save_dicom(slices_of(phantom.study, "P2", **own), tmp_path / "in/cut" / name, f"{name} ") / f"{name} 003"
    cut.write_bytes(cut.read_bytes()[:300])
    run_command("predict", tmp_path / "in", "--report", "--output", tmp_path / "out")
    pages = [re.sub(r'"data:.*?"', "", page.read_text()) for page in (tmp_path / "out").glob("*.html")]
    assert len(pages) == 3
    assert not re.search(r"(?i)ller|anna|1961|<script", "".join(pages))


def test_a_picture_gets_a_page_and_says_why_it_has_no_more(tmp_path):
    picture = save_picture(tmp_path / "a.png", 0)
    options = ("--modality", "ct", "--report", "--heat-maps", "--dicom", "--json", "--output", tmp_path / "out")
    (result,) = json_lines(run_command("predict", picture, *options))
    assert (set(result["files"]), set(result["not_written"])) == ({"report"}, {"heat_map", "dicom"})
