"""The model card that goes into every bundle."""

import re

from covid_bundle.inference.model import ModelInfo


def model_card(info: ModelInfo) -> str:
    """The card as Markdown."""
    training, settings = info.training, info.preprocessing
    decision = info.study_decision or info.image_decision
    calibration = "calibrated on validation studies or patients" if decision.calibrated else "not calibrated"
    splits = list(training["cases"])
    counts = [
        f"| {_text(name)} | {' | '.join(str(training['cases'][split].get(name, 0)) for split in splits)} |"
        for name in info.classes.names
    ]
    lines = [
        f"# Model {info.id}",
        "",
        "**For research only. It is not a medical device, and must not be used for diagnosis.**",
        "",
        f"A {info.network} of {training['parameters']:,} parameters for chest "
        f"{'CT' if settings.modality == 'ct' else 'radiographs'}, at {settings.image_size} px. "
        f"It gives {_text(info.classes.positive)} from a probability of {decision.threshold:.3f}, {calibration}.",
        "",
        "```",
        "covid-bundle predict STUDY --model THIS_FOLDER",
        "```",
        "",
        "## Data",
        "",
        f"| Class | {' | '.join(splits)} |",
        "|---" * (len(splits) + 1) + "|",
        *counts,
        "",
        "LICENSE covers the configs. The terms of the training data apply to the weights.",
        "",
        "## Results",
        "",
        f"Epoch {training['best']['epoch']} of {len(training['epochs'])} was kept for its validation AUC, "
        f"{training['best']['val_auc']:.3f}. Being chosen by it, that figure flatters the model; "
        "`covid-bundle evaluate` measures it on held-out data, with intervals.",
        "",
        "## Limits",
        "",
        "- Nothing here shows how it does on other scanners, hospitals or populations.",
        *(f"- {caveat}" for caveat in info.caveats),
    ]
    return "\n".join(lines) + "\n"


def _text(label: str) -> str:
    """Keep a user's label from being read as Markdown or HTML."""
    return re.sub(r"([^\w ])", r"\\\1", " ".join(label.split()))
