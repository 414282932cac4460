"""What stands beside a result in plain words, on its page and in its DICOM report alike."""

from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.wording import ANY_MODELS_LIMIT


def about_result(explanation: Explanation) -> list[str]:
    """How much was seen and found, and how that became the label."""
    result, info, slices, said = explanation.result, explanation.info, explanation.slices, []
    if result.coverage:
        said.append(f"The study covers {'the whole' if result.coverage == 'whole' else 'only a part'} of the lungs.")
    if lungs := result.lungs:
        said.append(
            f"Opacities take {lungs.opacity_percent:.1f} % of {'them' if result.coverage == 'whole' else 'that part'}: "
            f"{lungs.opacity_ml:,.0f} of {lungs.volume_ml:,.0f} ml."
        )
    if result.label and slices:
        if (threshold := info.decision(slices.study.kind).threshold) is None:
            said.append("The result is the likeliest class; there is no fixed threshold.")
        else:
            said.append(f"Called {info.classes.positive} when its probability is at least {threshold:.2f}.")
        if result.calibrated:
            said.append("The probabilities are calibrated to the mix of patients that the model's card states.")
        else:
            said.append("The probabilities are not calibrated.")
    return said


def limits(explanation: Explanation) -> list[str]:
    info = explanation.info
    caveats = explanation.result.caveats or map(str, info.caveats)
    return [*caveats, *(info.card.known_failures or [ANY_MODELS_LIMIT])]
