from pathlib import Path
from typing import Annotated

import typer

from covid_bundle.cli.options import DATA_HELP, MODEL_HELP, Split
from covid_bundle.cli.terminal import print_table, printable

SHOWN = ("sensitivity", "specificity", "auc")


def calibrate(
    model: Annotated[Path, typer.Argument(help=MODEL_HELP)],
    data: Annotated[Path, typer.Argument(help=DATA_HELP)],
    output: Annotated[Path, typer.Option(help="A new folder for the calibrated bundle.")],
    split: Annotated[Split, typer.Option(help="The rows to fit on. Keep others to evaluate on.")] = Split.val,
    target_sensitivity: Annotated[float | None, typer.Option(help="Set the threshold to reach this, up to 1.")] = None,
) -> None:
    """Fit a model's calibration and threshold to your cohort, and leave its weights as they are."""
    from covid_bundle.inference import load_model

    loaded = load_model(model)
    from covid_bundle.export.calibrated import calibrate  # after the quick check above, since torch is slow to load
    from covid_bundle.reports.wording import METRIC_NAMES, format_estimate

    assessments = calibrate(loaded, data, output, split.value, target_sensitivity)
    after, positive = assessments[1], assessments[1].classes.positive
    figures = [each.report["by_image"]["by_class"][positive] for each in assessments]
    print_table(
        [f"Split: {after.subset.split} (n = {len(after.rows)})", "Before", "After"],
        ([METRIC_NAMES[metric], *(format_estimate(own[metric]) for own in figures)] for metric in SHOWN),
    )
    for caveat in after.caveats:
        print(printable(caveat))
    print(
        f"Wrote {output}. It calls a study {positive} from a probability of {after.info.decision('ct').threshold:.3f}."
    )
