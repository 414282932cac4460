"""How often a model's heat peaks in a lesion, on phantoms.

python -m scripts.measure_heat [MODEL] [--phantoms N]
"""

import argparse

import numpy as np

from covid_bundle import Predictor
from covid_bundle.imaging import as_scan
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.phantoms.anatomy import make_phantom
from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.views import FAINTEST_HEAT
from covid_bundle.reports.volumes import heat_percent

FIRST_SEED = 1000
SHAPES = ((40, 128, 128), (32, 160, 200), (40, 256, 256))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--phantoms", type=int, default=15)
    arguments = parser.parse_args()
    predictor, shown, hits = Predictor(arguments.model), [], []
    for number in range(arguments.phantoms):
        phantom = make_phantom(FIRST_SEED + number, lesion_share=0.35, shape=SHAPES[number % len(SHAPES)])
        prepared = PreparedStudy.of(as_scan(phantom.study), predictor.model)
        volume = heat_percent(Explanation(prepared, prepared.conclude(predictor.network(prepared.images))))
        for heat, lesions in zip(volume, phantom.lesions, strict=True):
            if lesions.any():
                shown.append(heat.max() > 100 * FAINTEST_HEAT)
                hits.append(lesions.flat[heat.argmax()])
    print(f"Of {len(shown)} slices with lesions, {np.mean(shown):.0%} show heat.")
    print(f"In {np.array(hits)[shown].mean():.0%} of those, it peaks in a lesion.")


if __name__ == "__main__":
    main()
