"""A result as DICOM, filed under its study: a TID 1500 report, and the key slices as secondary captures."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from highdicom import sc, sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from PIL import ImageDraw, ImageFont
from pydicom import Dataset, uid
from pydicom.errors import InvalidDicomError
from pydicom.sr.codedict import codes

from covid_bundle import __version__
from covid_bundle.caveats import sentences
from covid_bundle.errors import StudyError, first_line
from covid_bundle.imaging import CtSlices
from covid_bundle.imaging.dicom.header import PARSE_ERRORS, Frame, is_valid_uid
from covid_bundle.imaging.scan import DicomScan
from covid_bundle.output import atomic
from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.identity import read_dataset
from covid_bundle.reports.views import KeySlice

PRODUCT = "covid-bundle"
SCHEME = "99COVIDBUNDLE"
RESEARCH_ONLY = "For research only, not for diagnosis."
REPORT_SERIES, CAPTURE_SERIES = 9001, 9002
UTF_8 = "ISO_IR 192"
# DICOM wants these present, if empty; anonymizers remove them.
MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
REFERRED_TO = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")


def write_dicom(folder: Path, explanation: Explanation) -> None:
    """Raises StudyError if the source offers nothing to refer to."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # highdicom remarks on the form of a patient's name by quoting it
        frames = _source_frames(explanation)
        try:
            sources = [_source(frame) for frame in frames]
            datasets = {"report": _report(explanation, frames, sources)}
            series = uid.generate_uid(None)
            for number, (key, source) in enumerate(zip(explanation.key_slices, sources, strict=False), 1):
                datasets[f"key_slice_{number}"] = _capture(explanation, key, source, series, number)
        except (*PARSE_ERRORS, InvalidDicomError) as error:
            cause = type(error).__name__ if isinstance(error, ValueError) else first_line(error)  # it may quote a name
            raise StudyError(frames[0].file, f"has a header that cannot be copied: {cause}") from error
        with atomic(folder) as draft:
            draft.mkdir()
            for name, dataset in datasets.items():
                _take_identity(dataset, sources[0])
                dataset.save_as(draft / f"{name}.dcm", enforce_file_format=True)


def _source_frames(explanation: Explanation) -> list[Frame]:
    """Those of the key slices; without any, one that names the study."""
    scan, slices = explanation.scan, explanation.slices
    if not isinstance(scan, DicomScan):
        raise StudyError(scan.source, "is no DICOM study to file a report under")
    if isinstance(slices, CtSlices):
        return [slices.study.grid.frames[key.index] for key in explanation.key_slices]
    return [scan.frontal_radiograph or scan.verdicts[0].series.frames[0]]


def _source(frame: Frame) -> Dataset:
    source = read_dataset(frame)
    for keyword in REFERRED_TO:
        if not is_valid_uid(str(source.get(keyword) or "")):
            raise StudyError(frame.file, f"has no valid {keyword}, so a report cannot refer to it")
    source.decode()
    # What is copied from it must be valid, even where an anonymizer has not left it so.
    for element in [element for element in source if element.is_empty]:
        del source[element.tag]
    for keyword in MAY_BE_EMPTY:
        source.setdefault(keyword, "")
    if source.get("PatientIdentityRemoved") == "YES":
        source.setdefault("DeidentificationMethod", "Not stated")
    return source


def _take_identity(dataset: Dataset, source: Dataset) -> None:
    dataset.SpecificCharacterSet = UTF_8
    for keyword in (*MAY_BE_EMPTY, "IssuerOfPatientID", "StudyDescription"):
        if keyword in source:
            value = source[keyword].value
            setattr(dataset, keyword, str(value) if value else "")


def _concept(value: str, meaning: str) -> sr.CodedConcept:
    """A code of our own scheme. Its meaning may be a user's label."""
    return sr.CodedConcept(value, SCHEME, " ".join(meaning.replace("\\", "/").split())[:64])


def _text(name: Any, value: str) -> sr.TextContentItem:
    return sr.TextContentItem(name, value, sr.RelationshipTypeValues.CONTAINS)


def _equipment(explanation: Explanation) -> dict[str, Any]:
    return {
        "sop_instance_uid": uid.generate_uid(None),
        "manufacturer": PRODUCT,
        "manufacturer_model_name": explanation.info.network,
        "software_versions": [__version__, explanation.info.id],
        "specific_character_set": UTF_8,
    }


def _report(explanation: Explanation, frames: Sequence[Frame], sources: Sequence[Dataset]) -> Dataset:
    info, result = explanation.info, explanation.result
    algorithm = sr.AlgorithmIdentification(f"{PRODUCT} {info.network}", f"{__version__} {info.id}")
    figures = {
        _concept(f"P{info.classes.index(name)}", f"Probability of {name}"): value
        for name, value in (result.probabilities or {}).items()
    }
    if result.label is None:
        verdict = _concept(result.status.upper(), f"No score: {result.status.replace('_', ' ')}")
    else:
        verdict = _concept(f"C{info.classes.index(result.label)}", result.label)
        figures[_concept("THRESHOLD", f"Threshold for {info.classes.positive}")] = float(result.threshold or 0)
    group = sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(uid.generate_uid(None), f"{PRODUCT} result"),
        algorithm_id=algorithm,
        measurements=[sr.Measurement(name, round(value, 6), codes.UCUM.NoUnits) for name, value in figures.items()],
        qualitative_evaluations=[sr.QualitativeEvaluation(_concept("RESULT", "Result"), verdict)],
        source_images=[
            sr.SourceImageForMeasurementGroup(
                source.SOPClassUID, source.SOPInstanceUID, [frame.index + 1] if "NumberOfFrames" in source else None
            )
            for frame, source in zip(frames, sources, strict=True)
            if result.label
        ],
    )
    calibration = None if result.calibrated or not result.label else "The probabilities are not calibrated."
    for comment in filter(None, (RESEARCH_ONLY, explanation.reason, calibration, *sentences(info.caveats))):
        group[0].ContentSequence.append(_text(codes.DCM.Comment, comment))
    device = sr.DeviceObserverIdentifyingAttributes(uid.generate_uid(entropy_srcs=[PRODUCT, info.id]), PRODUCT)
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=codes.LN.CTUnspecifiedBodyRegion
        if info.preprocessing.modality == "ct"
        else codes.LN.XRUnspecifiedBodyRegion,
        imaging_measurements=[group],
    )
    return sr.ComprehensiveSR(
        evidence=list({source.SOPInstanceUID: source for source in sources}.values()),
        content=content[0],
        series_instance_uid=uid.generate_uid(None),
        series_number=REPORT_SERIES,
        instance_number=1,
        is_complete=True,
        series_description=f"{PRODUCT} result, for research only",
        coding_schemes=[CodingSchemeIdentificationItem(SCHEME, name=PRODUCT)],
        **_equipment(explanation),
    )


def _capture(explanation: Explanation, key: KeySlice, source: Dataset, series: str, number: int) -> Dataset:
    info, picture = explanation.info, key.overlaid
    caption = RESEARCH_ONLY
    if scores := explanation.result.slices[key.index].probabilities:
        caption = f"Slice score for {info.classes.positive}: {scores[info.classes.positive]:.2f}\n{caption}"
    font = ImageFont.load_default(14)
    ImageDraw.Draw(picture).text((8, 6), caption, "white", font, stroke_width=2, stroke_fill="black")
    capture = sc.SCImage(
        pixel_array=np.asarray(picture),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        study_instance_uid=source.StudyInstanceUID,
        series_instance_uid=series,
        series_number=CAPTURE_SERIES,
        instance_number=number,
        patient_orientation=("L", "P" if info.preprocessing.modality == "ct" else "F"),
        series_description=f"{PRODUCT} key slices, for research only",
        **_equipment(explanation),
    )
    reference = Dataset()
    reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = source.SOPClassUID, source.SOPInstanceUID
    capture.SourceImageSequence = [reference]
    capture.BodyPartExamined = "CHEST"
    return capture
