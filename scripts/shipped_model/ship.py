"""Put an exported bundle's model in the place of the shipped one.

python -m scripts.shipped_model.ship BUNDLE
"""

import shutil
import sys

from covid_bundle.formats import CALIBRATION_FINGERPRINTS, DATA_LICENSE, MODEL_CARD, MODEL_FILES
from covid_bundle.inference import load_model
from covid_bundle.locations import BUNDLE_ROOT

model = load_model(sys.argv[1])
for name in (*MODEL_FILES, MODEL_CARD, DATA_LICENSE):
    if name != CALIBRATION_FINGERPRINTS:
        shutil.copyfile(model.file(name), BUNDLE_ROOT / name)
