"""Put an exported bundle's model in the place of the shipped one.

python -m scripts.shipped_model.ship BUNDLE
"""

import shutil
import sys

from covid_bundle.inference.model import FINGERPRINTS, METADATA, ONNX, TORCHSCRIPT, WEIGHTS, load_model
from covid_bundle.locations import BUNDLE_ROOT

model = load_model(sys.argv[1])
for name in (WEIGHTS, TORCHSCRIPT, ONNX, FINGERPRINTS, METADATA):
    shutil.copyfile(model.file(name), BUNDLE_ROOT / name)
shutil.copyfile(model.file("docs/README.md"), BUNDLE_ROOT / "models/README.md")
