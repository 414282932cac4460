"""The figures of docs/model.md that come from runs which never saw the patients that they are measured on.

python -m scripts.shipped_model.out_of_fold DATA RUNS
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from covid_bundle.classes import Classes
from covid_bundle.cohort.groups import owner
from covid_bundle.cohort.table import LESION_COLUMN, LUNG_COLUMN, Case
from covid_bundle.evaluation.metrics import Predictions
from covid_bundle.evaluation.outlines.assessment import OutlinedCase, outline_cases
from covid_bundle.evaluation.outlines.summary import summarize_outlines
from covid_bundle.evaluation.summary import Summary, summarize
from covid_bundle.imaging import Study, load_study
from covid_bundle.imaging.outlining.outliner import stored_outliner
from covid_bundle.inference import Predictor
from covid_bundle.inference.study_rule import CLASSES
from covid_bundle.reports.wording import OUTLINE_METRIC_NAMES, format_estimate
from scripts.shipped_model import stability
from scripts.shipped_model.fit_rule import Example, rule_without, study_features, unseen_outliners, whole_chests
from scripts.shipped_model.sources import CLEAR, COVID
from scripts.shipped_model.studies import NO_LUNG, PATIENT_RUNS, SOURCE_RUNS, PublicStudy, public_studies

SEVERE_PERCENT = 25  # of a slice's lung, by its masks
SHOWN = ("lung_dice", "lesion_dice", "pooled_lesion_dice", "lesion_surface_mm", "opacity_error_points")
BASES_MM, SLAB_MM = 80, 30


def outlined_cases(studies: list[PublicStudy], outliners: Mapping[str, Path]) -> list[OutlinedCase]:
    """Those with a published lesion mask."""
    outlined = []
    for each in studies:
        if each.lesion_mask:
            masks = {LESION_COLUMN: each.lesion_mask} | ({LUNG_COLUMN: each.lung_mask} if each.lung_mask else {})
            columns = {"site": each.site, "covers": each.covers}
            case = Case(each.image, "", each.patient, columns=columns, masks=masks)
            outlined += outline_cases(stored_outliner(outliners[each.patient]), [case])[0]
    return outlined


def print_outlines(cases: Sequence[OutlinedCase]) -> None:
    groups = defaultdict(list)
    for each in cases:
        if each.case.columns["covers"] == "chest":
            groups["Volumes"].append(each)
        elif (each.agreement.marked_percent or 0) >= SEVERE_PERCENT:
            groups["Severe slices"].append(each)
        groups[each.case.columns["site"]].append(each)
    for name, own in groups.items():
        summary = summarize_outlines([each.agreement for each in own], [owner(each.case) for each in own])
        print(f"{name}: {summary['n']} of {summary['patients']} patients")
        for metric in SHOWN:
            print(f"  {OUTLINE_METRIC_NAMES[metric]}: {format_estimate(summary['overall'][metric])}")


def study_summary(examples: Sequence[Example]) -> Summary:
    """Each patient's studies are judged by a rule that was fitted without them."""
    probabilities = np.array(
        [rule_without(each.source.patient, examples).probabilities(each.features) for each in examples]
    )
    truth = np.array([CLASSES.index(each.source.label) for each in examples])
    patients = np.unique([each.source.patient for each in examples], return_inverse=True)[1]
    return summarize(Predictions(truth, probabilities.argmax(1), probabilities, patients), Classes.of(CLASSES))


def print_studies(examples: Sequence[Example]) -> None:
    summary = study_summary(examples)
    print(f"Whole chests: {summary['n']} of {summary['patients']} patients; {CLASSES}: {summary['confusion']}")
    print(f"  Clear chests called clear: {format_estimate(summary['by_class'][CLEAR]['sensitivity'])}")
    for metric in ("auc", "sensitivity", "specificity"):
        print(f"  COVID-19 {metric}: {format_estimate(summary['by_class'][COVID][metric])}")
    for metric in ("brier", "calibration_error"):
        print(f"  {metric}: {format_estimate(summary['overall'][metric])}")


def parts(source: PublicStudy, outliner: Path) -> Iterator[tuple[str, Study]]:
    study = load_study(source.image)
    assert isinstance(study, Study)
    if source.covers != "chest":
        yield source.covers, study
    elif source.label == CLEAR:
        lowest, highest = np.flatnonzero(stored_outliner(outliner)(study.hu, study.spacing).in_slice)[[0, -1]]
        bases, slab = (round(mm / study.spacing[0]) for mm in (BASES_MM, SLAB_MM))
        yield f"lowest {BASES_MM} mm", Study.of(study.hu[: lowest + bases], study.affine)
        for start in range(lowest, highest - slab, slab):
            yield f"slab of {SLAB_MM} mm", Study.of(study.hu[start : start + slab], study.affine)


def print_parts(
    studies: list[PublicStudy], examples: Sequence[Example], predictor: Predictor, outliners: Mapping[str, Path]
) -> None:
    """The likeliest class of parts of chests, single slices, and bodies without lung."""
    calls: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for source in studies:
        rule, outliner = rule_without(source.patient, examples), outliners[source.patient]
        for kind, part in parts(source, outliner):
            found = study_features(part, predictor, outliner)
            calls[source.label, kind][CLASSES[rule.probabilities(found).argmax()] if found else NO_LUNG] += 1
    for (label, kind), counts in calls.items():
        print(f"{label}, {kind}: {dict(counts)}")


def print_stability(studies: list[PublicStudy], outliners: Mapping[str, Path]) -> None:
    moved = defaultdict(list)
    for source in studies:
        if source.covers == "chest":
            study, outliner = load_study(source.image), stored_outliner(outliners[source.patient])
            assert isinstance(study, Study)
            for variant, move in stability.moves(outliner, study.hu, study.spacing).items():
                moved[variant].append(move)
    stability.print_moves(moved)


def main(data: Path, folder: Path) -> None:
    studies, predictor = public_studies(data), Predictor()
    for title, runs in (("Patients left out", PATIENT_RUNS), ("Sources left out", SOURCE_RUNS)):
        print(f"\n{title}")
        outliners = unseen_outliners(studies, folder, runs)
        print_outlines(outlined_cases(studies, outliners))
        print_studies(examples := whole_chests(studies, predictor, outliners))
        print_parts(studies, examples, predictor, outliners)
    print("\nStability, with patients left out")
    print_stability(studies, unseen_outliners(studies, folder, PATIENT_RUNS))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
