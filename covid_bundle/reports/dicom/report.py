"""The structured report, after TID 1500."""

from collections.abc import Iterator, Sequence
from typing import Any

from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes as standard

from covid_bundle import __version__
from covid_bundle.imaging.dicom.header import Frame
from covid_bundle.imaging.outlining import lungs as labels
from covid_bundle.imaging.outlining.measurement import Measurements
from covid_bundle.reports import statements
from covid_bundle.reports.dicom import codes
from covid_bundle.reports.dicom.codes import own_concept
from covid_bundle.reports.dicom.identity import PRODUCT, REPORT_SERIES, RESEARCH_ONLY, Uids, equipment
from covid_bundle.reports.explanation import Explanation

OPACITY_ML = own_concept("OPACITY", "Volume of opacity")
OPACITY_PERCENT = own_concept("OPACITYSHARE", "Share of the lung that is opacity")
PARTED_AT = f"Ground glass is opacity below {labels.CONSOLIDATION_HU} HU, and consolidation the rest."


def report(
    explanation: Explanation,
    frames: Sequence[Frame],
    sources: Sequence[Dataset],
    segmentation: Dataset | None,
    uids: Uids,
) -> Dataset:
    """``frames`` and ``sources`` are those of the key slices; without any, one that names the study."""
    info, lungs = explanation.info, explanation.result.lungs
    algorithm = sr.AlgorithmIdentification(f"{PRODUCT} {info.network}", f"{__version__} {info.id}")
    groups: list[Any] = [_result_group(explanation, frames, sources, algorithm, uids)]
    if lungs:
        groups += _opacity_groups(lungs, sources[0], segmentation, algorithm, uids)
    device = sr.DeviceObserverIdentifyingAttributes(uid.generate_uid(entropy_srcs=[PRODUCT, info.id]), PRODUCT)
    is_ct = info.preprocessing.modality == "ct"
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(
            observer_device_context=sr.ObserverContext(standard.DCM.Device, device)
        ),
        procedure_reported=standard.LN.CTUnspecifiedBodyRegion if is_ct else standard.LN.XRUnspecifiedBodyRegion,
        imaging_measurements=groups,
    )
    evidence = {each.SOPInstanceUID: each for each in (*sources, segmentation) if each is not None}
    return sr.ComprehensiveSR(
        evidence=list(evidence.values()),
        content=content[0],
        series_instance_uid=uids("reports"),
        sop_instance_uid=uids("report"),
        series_number=REPORT_SERIES,
        instance_number=1,
        is_complete=True,
        series_description=f"{PRODUCT} result, for research only",
        coding_schemes=[CodingSchemeIdentificationItem(codes.SCHEME, name=PRODUCT)],
        **equipment(info),
    )


def _result_group(
    explanation: Explanation,
    frames: Sequence[Frame],
    sources: Sequence[Dataset],
    algorithm: sr.AlgorithmIdentification,
    uids: Uids,
) -> sr.MeasurementsAndQualitativeEvaluations:
    classes, result = explanation.info.classes, explanation.result
    if result.label is None:
        verdict = own_concept(result.status.upper(), f"No score: {result.status.replace('_', ' ')}")
    else:
        verdict = own_concept(f"C{classes.index(result.label)}", result.label)
    evaluations = [sr.QualitativeEvaluation(own_concept("RESULT", "Result"), verdict)]
    if result.coverage:
        covered = own_concept(
            result.coverage.upper(), {"whole": "Whole lungs", "part": "Part of the lungs"}[result.coverage]
        )
        evaluations.append(sr.QualitativeEvaluation(own_concept("COVERAGE", "Coverage"), covered))
    group = sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(uids("result"), f"{PRODUCT} result"),
        algorithm_id=algorithm,
        measurements=[*_probabilities(explanation), *(_lung_measurements(result.lungs) if result.lungs else ())],
        qualitative_evaluations=evaluations,
        source_images=[
            sr.SourceImageForMeasurementGroup(
                source.SOPClassUID, source.SOPInstanceUID, [frame.index + 1] if "NumberOfFrames" in source else None
            )
            for frame, source in zip(frames, sources, strict=True)
            if explanation.slices
        ],
    )
    comments = [
        RESEARCH_ONLY,
        explanation.reason,
        *statements.about_result(explanation),
        *statements.limits(explanation),
    ]
    if result.lungs:
        comments.append(PARTED_AT)
    for comment in filter(None, comments):
        group[0].ContentSequence.append(
            sr.TextContentItem(standard.DCM.Comment, comment, sr.RelationshipTypeValues.CONTAINS)
        )
    return group


def _probabilities(explanation: Explanation) -> Iterator[sr.Measurement]:
    info, result, slices = explanation.info, explanation.result, explanation.slices
    for name, probability in (result.probabilities or {}).items():
        yield _number(own_concept(f"P{info.classes.index(name)}", f"Probability of {name}"), probability)
    if result.label and slices and (threshold := info.decision(slices.study.kind).threshold) is not None:
        yield _number(own_concept("THRESHOLD", f"Threshold for {info.classes.positive}"), threshold)


def _lung_measurements(lungs: Measurements) -> Iterator[sr.Measurement]:
    for side, volumes in (
        (codes.BOTH_SIDES, lungs),
        (codes.SIDES["right"], lungs.right),
        (codes.SIDES["left"], lungs.left),
    ):
        site = [sr.FindingSite(codes.LUNG, side)]
        yield sr.Measurement(codes.VOLUME, volumes.volume_ml, codes.MILLILITRE, finding_sites=site)
        yield sr.Measurement(OPACITY_ML, volumes.opacity_ml, codes.MILLILITRE, finding_sites=site)
        yield sr.Measurement(OPACITY_PERCENT, volumes.opacity_percent, codes.PERCENT, finding_sites=site)
    for regions, levels in ((lungs.zones, codes.ZONES), (lungs.lobes, codes.LOBES)):
        for name, volumes in (regions or {}).items():
            side_name, level = name.split("_")
            site = [sr.FindingSite(levels[level], codes.SIDES[side_name])]
            yield sr.Measurement(OPACITY_PERCENT, volumes.opacity_percent, codes.PERCENT, finding_sites=site)
    yield _number(own_concept("GRADE", "MosMed grade, 0 to 4"), lungs.grade)
    if lungs.severity_score is not None:
        yield _number(own_concept("SEVERITY", "CT severity score, 0 to 25"), lungs.severity_score)


def _opacity_groups(
    lungs: Measurements,
    source: Dataset,
    segmentation: Dataset | None,
    algorithm: sr.AlgorithmIdentification,
    uids: Uids,
) -> Iterator[Any]:
    """The volume of each kind of opacity, with its segment if there is a segmentation."""
    for finding, segment, volume_ml in (
        (codes.GROUND_GLASS, labels.GROUND_GLASS, lungs.ground_glass_ml),
        (codes.CONSOLIDATION, labels.CONSOLIDATION, lungs.consolidation_ml),
    ):
        content: dict[str, Any] = {
            "tracking_identifier": sr.TrackingIdentifier(uids(finding.meaning), finding.meaning),
            "algorithm_id": algorithm,
            "finding_type": finding,
            "finding_sites": [sr.FindingSite(codes.LUNG)],
            "measurements": [sr.Measurement(codes.VOLUME, volume_ml, codes.MILLILITRE)],
        }
        if segmentation is None:
            yield sr.MeasurementsAndQualitativeEvaluations(**content)
        else:
            series = sr.SourceSeriesForSegmentation(source.SeriesInstanceUID)
            referenced = sr.ReferencedSegment(
                segmentation.SOPClassUID, segmentation.SOPInstanceUID, segment, source_series=series
            )
            yield sr.VolumetricROIMeasurementsAndQualitativeEvaluations(referenced_segment=referenced, **content)


def _number(name: sr.CodedConcept, value: float) -> sr.Measurement:
    return sr.Measurement(name, round(value, 6), standard.UCUM.NoUnits)
