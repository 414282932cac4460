"""How many pictures of each kind would get a label, on the test splits.

python -m scripts.shipped_model.measure_pictures DATA
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image

from covid_bundle.imaging.picture_check import what_is_shown
from covid_bundle.settings import Modality
from scripts.benchmark.timing import print_header, print_row
from scripts.shipped_model import picture_examples as examples


def passed(pictures: Iterable[Image.Image], modality: Modality) -> int:
    return sum(what_is_shown(np.asarray(picture), modality, None) == "chest" for picture in pictures)


def main(data: Path) -> None:
    random, portrait = np.random.default_rng(1), Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
    kinds = {
        "CT slices with lung": examples.real(data, "ct", "test", lambda label: label != "NiCT"),
        "CT slices without": examples.real(data, "ct", "test", lambda label: label == "NiCT"),
        "Frontal chest radiographs": examples.real(data, "xray", "test"),
        "The same, turned, inverted or cut to a part": examples.misshown(examples.real(data, "xray", "test"), random),
        "Parts of a photograph that it has not seen": examples.parts_of([portrait.convert("L")], 200, random),
    }
    print_header("", "Pictures", "Taken as CT with lung", "Taken as a radiograph")
    for name, pictures in ((name, list(own)) for name, own in kinds.items()):
        print_row(name, len(pictures), passed(pictures, "ct"), passed(pictures, "xray"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
