"""Train from study labels on phantoms with lesions in a tenth of their slices, and score phantoms of another seed.

python scripts/measure_study_labels.py FOLDER [options of covid-bundle train]
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from covid_bundle import Predictor
from covid_bundle.phantoms.export import cohort_member, write_phantom_cohort

LESION_SHARE = 0.1
STUDIES = 60
UNSEEN_SEED = 8

folder, *options = sys.argv[1:]
cohort, unseen, run = (Path(folder, name) for name in ("cohort", "unseen", "run"))
for path, seed in ((cohort, 0), (unseen, UNSEEN_SEED)):
    if not path.exists():
        write_phantom_cohort(path, studies=STUDIES, seed=seed, lesion_share=LESION_SHARE)
subprocess.run(
    [sys.executable, "-m", "covid_bundle", "train", cohort, "--output", run, "--resume", *options], check=True
)

study_scores, lesion_first, slice_aucs = [], [], []
for number, result in enumerate(Predictor(run).predict_all(unseen / "studies")):
    assert result.probabilities, result.reason
    study_scores.append(result.probabilities["covid"])
    lesions = np.any(cohort_member(number, UNSEEN_SEED, LESION_SHARE).lesions, axis=(1, 2))
    if lesions.any():
        scores = {each.index: each.probabilities["covid"] for each in result.slices if each.probabilities}
        lesion_first.append(lesions[max(scores, key=scores.__getitem__)])
        slice_aucs.append(roc_auc_score(lesions[list(scores)], list(scores.values())))
print(f"Study AUC on {STUDIES} unseen phantoms: {roc_auc_score(np.arange(STUDIES) % 2, study_scores):.3f}")
print(f"The top slice has a lesion in {sum(lesion_first)} of {len(lesion_first)} positives")
print(f"Mean AUC of lesion slices within a positive: {np.mean(slice_aucs):.3f}")
