"""Write a bundle of the final outliner, its run's classifier, and a rule for studies that is fitted here.

python -m scripts.shipped_model.assemble DATA RUNS BUNDLE
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from covid_bundle.evaluation.outlines.assessment import OutlineAssessment
from covid_bundle.export import write_bundle
from covid_bundle.inference import Predictor, load_model
from covid_bundle.inference.decision import Decision
from covid_bundle.inference.record import TrainingRecord
from covid_bundle.locations import RECIPES
from covid_bundle.output import require_unused
from covid_bundle.reports.model_card import with_outline_results, with_results
from covid_bundle.settings import Settings
from covid_bundle.weights import load_network
from scripts.shipped_model.fit_rule import fit_rule, unseen_outliners, whole_chests
from scripts.shipped_model.out_of_fold import outlined_cases, study_summary
from scripts.shipped_model.seen import add_sources
from scripts.shipped_model.studies import FINAL, PATIENT_RUNS, public_studies
from scripts.shipped_model.train_outliner import CARD

SPLIT = "cross-validation"
OF_FOLDS = "These outlines are from three shorter runs, each without the patients that it is measured on."
OF_RULE = "These are whole chests. The rule's features and priors were chosen with them in view, which flatters it."


def described(training: TrainingRecord, card: dict[str, Any]) -> TrainingRecord:
    """With today's words for its card, and no results yet."""
    settings = replace(training.settings, model_card=Settings.checked(model_card=card).model_card)
    return replace(training, settings=settings, results={})


def main(data: Path, folder: Path, output: Path) -> None:
    require_unused(output)
    studies, predictor = public_studies(data), Predictor(folder / FINAL)
    model, outliners = predictor.model, unseen_outliners(studies, folder, PATIENT_RUNS)
    assert model.outliner is not None
    examples = whole_chests(studies, predictor, outliners)
    classifier_card = yaml.safe_load((RECIPES / "shipped.yaml").read_text())["model_card"]
    info = replace(
        model.info,
        study_rule=fit_rule(examples),
        image_decision=Decision(threshold=None),
        study_decision=Decision(threshold=None, bias=(0.0, 0.0, 0.0)),  # the rule is its own calibration
        caveats=(),
        training=described(model.info.training, classifier_card),
    )
    of_studies = {"split": SPLIT, "by_image": study_summary(examples), "by_patient": None}
    info = with_results(info, of_studies | {"by_column": {}, "caveats": [OF_FOLDS, OF_RULE]})
    of_outlines = OutlineAssessment("", "", SPLIT, outlined_cases(studies, outliners), (), ()).report
    training = described(model.outliner.info.training, yaml.safe_load(CARD.read_text()))
    measured = with_outline_results(
        replace(model.outliner.info, training=training), of_outlines | {"caveats": [OF_FOLDS]}
    )
    write_bundle(info, load_network(model), model.fingerprints(), output, replace(model.outliner, info=measured))
    add_sources(data, load_model(output))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
