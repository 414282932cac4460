import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from monai.data import MetaTensor
from monai.transforms import LoadImage

from covid_bundle import Predictor, load_study
from covid_bundle.errors import ModelError, SettingError
from covid_bundle.phantoms.anatomy import make_phantom
from covid_bundle.transforms import LoadStudy
from tests.support import cut, run_command, save_dicom, save_nifti, save_slice_pictures, slices_of


@pytest.fixture(scope="module")
def predictor(run):
    return Predictor(run)


def test_a_result_lists_every_slice_from_feet_to_head(predictor, phantom, tmp_path):
    result = predictor.predict(save_dicom(slices_of(phantom.study), tmp_path))
    assert (result.status, result.reason, result.calibrated) == ("ok", None, True)
    assert sum(result.probabilities.values()) == pytest.approx(1)
    assert (result.label == "covid") == (result.probabilities["covid"] >= result.threshold)
    np.testing.assert_allclose([each.z_mm for each in result.slices], phantom.study.z_mm, atol=1e-3)
    assert [each.probabilities is not None for each in result.slices] == [each.informative for each in result.slices]
    assert result.lung_mm == pytest.approx(phantom.lungs.any((1, 2)).sum() * 10, abs=20)
    assert predictor.predict(save_nifti(phantom.study, tmp_path / "a.nii", "SAR")).probabilities == result.probabilities


@pytest.mark.parametrize("count", [1, 6])
def test_a_part_of_a_chest_with_findings_gets_a_label_that_is_not_calibrated(phantom, count):
    first = phantom.lesions.any((1, 2)).argmax()
    result = Predictor().predict(cut(phantom.study, np.s_[first + 1 : first + 1 + count]))
    assert (result.status, result.coverage, result.calibrated, result.lung_mm) == ("ok", "part", False, 10 * count)
    assert result.label in ("covid", "other_pneumonia")


def test_a_users_model_clears_no_part_of_a_chest_either(predictor, phantom):
    result = predictor.predict(cut(phantom.study, np.s_[:10]))
    assert (result.coverage, result.calibrated, result.lungs.volume_ml > 0) == ("part", False, True)
    assert (result.status, result.label) in (("incomplete", None), ("ok", "covid"))


def test_a_picture_is_scored_only_with_its_modality_and_never_as_calibrated(predictor, phantom, tmp_path):
    picture = save_slice_pictures(phantom.study, tmp_path) / "16.png"
    assert "--modality ct" in predictor.predict(picture).reason
    assert predictor.predict(picture, modality="xray").status == "unsupported"
    result = predictor.predict(picture, modality="ct")
    assert (result.status, result.calibrated) == ("ok", False)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("covid_series", "ok"),
        *((f"volumes/{name}.nii.gz", "ok") for name in ("covid_ricord", "pneumonia_md", "normal_md", "nodule_lidc")),
        *((f"volumes/tumour_{name}.nii.gz", "ok") for name in ("a", "b", "thick")),
        ("volumes/abdomen_no_lung.nii.gz", "no_lung"),
        ("volumes/skull_phantom.nii.gz", "no_lung"),
        ("volumes/tumour_a_lungs.nii.gz", "unsupported"),
        ("dicom_forms/radiograph_monochrome1.dcm", "unsupported"),
        ("dicom_forms/enhanced_ct_brain.dcm", "no_lung"),
        ("dicom_forms/sagittal", "unsupported"),
        ("dicom_forms/mr", "unsupported"),
        ("dicom_forms/tilted_head", "no_lung"),
        ("dicom_forms/scout_and_reports", "no_lung"),
    ],
)
def test_each_real_study_gets_its_status(predictor, data, path, status):
    result = predictor.predict(data / path)
    assert result.status == status
    assert (result.label is None) == (result.probabilities is None) == (result.reason is not None) == (status != "ok")


def test_a_real_single_slice_is_measured_as_a_part(predictor, data):
    result = predictor.predict(data / "dicom_forms/single_chest_slice")
    assert (result.coverage, result.calibrated, result.lungs.volume_ml > 0) == ("part", False, True)


def test_every_study_of_a_disc_is_listed_and_none_scored(predictor, data):
    assert [result.label for result in predictor.predict_all(data / "dicom_forms/dicomdir")] == [None] * 6


def test_a_model_from_a_later_release_names_the_version_that_it_needs(run, tmp_path):
    metadata = json.loads((run / "bundle/configs/metadata.json").read_text())
    metadata["covid_bundle"]["format_version"] += 1
    metadata["required_packages_version"]["covid_bundle"] = "9.0"
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/metadata.json").write_text(json.dumps(metadata))
    with pytest.raises(ModelError, match=r"needs covid_bundle 9\.0"):
        Predictor(tmp_path)


def test_a_damaged_network_is_named(run, tmp_path):
    shutil.copytree(run / "bundle/configs", tmp_path / "configs")
    (tmp_path / "models").mkdir()
    (tmp_path / "models/model.onnx").write_bytes((run / "bundle/models/model.onnx").read_bytes()[:999])
    with pytest.raises(ModelError, match=r"model\.onnx"):
        Predictor(tmp_path)


@pytest.mark.parametrize(
    "load",
    [load_study, LoadStudy(), LoadImage(), LoadImage(ensure_channel_first=True), LoadImage(reader="ITKReader")],
    ids=["Study", "LoadStudy", "LoadImage", "with a channel", "ITKReader"],
)
def test_a_thin_study_in_memory_gets_the_result_of_its_file(predictor, tmp_path, load):
    path = save_nifti(make_phantom(3, lesion_share=0.3, shape=(200, 64, 80)).study, tmp_path / "a.nii", "PIR")
    ours, expected = predictor.predict(load(path)), predictor.predict(path)
    # A tensor has its own order of slices, and so its own numbers for them.
    renumbered = tuple(
        replace(own, number=other.number) for own, other in zip(ours.slices, expected.slices, strict=True)
    )
    assert replace(ours, source=expected.source, slices=renumbered) == expected
    assert 0 < sum(each.probabilities is not None for each in ours.slices) <= 100


def test_a_tensor_without_geometry_gets_no_score(predictor, phantom):
    assert "the identity" in predictor.predict(MetaTensor(phantom.study.hu)).reason
    with pytest.raises(SettingError, match="needs a MetaTensor"):
        predictor.predict(phantom.study.hu)


def test_every_output_has_the_models_caveats(run, phantoms, tmp_path):
    outcome = run_command(
        "predict", phantoms / "studies/001", "--model", run, "--report", "--dicom", "--output", tmp_path
    )
    written = [
        *tmp_path.glob("*.json"),
        *tmp_path.glob("*.csv"),
        *tmp_path.glob("*.html"),
        *tmp_path.rglob("report.dcm"),
    ]
    assert len(written) == 5
    for content in (outcome.stdout_bytes, *(path.read_bytes() for path in [*written, run / "bundle/docs/README.md"])):
        assert b"trained on phantoms" in content
