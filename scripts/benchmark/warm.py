"""Time Predictor on each study, in a process that has scored one before. Prints a JSON object for each.

python -m scripts.benchmark.warm STUDY... [--model MODEL] [--dicom]
"""

import argparse
import json
import statistics
import tempfile
import time

from covid_bundle.imaging import find_scans
from covid_bundle.inference import Predictor, Result
from covid_bundle.scoring import BatchScorer

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("studies", nargs="+")
parser.add_argument("--model")
parser.add_argument("--repeat", type=int, default=3)
parser.add_argument("--dicom", action="store_true")
arguments = parser.parse_args()
predictor = Predictor(arguments.model)


def timed(study: str) -> tuple[float, Result]:
    with tempfile.TemporaryDirectory() as folder:
        scorer = BatchScorer(predictor.model, folder, ["dicom"])
        started = time.perf_counter()
        (result,) = scorer.results(find_scans(study)) if arguments.dicom else [predictor.predict(study)]
        return time.perf_counter() - started, result


timed(arguments.studies[0])
for study in arguments.studies:
    times, results = zip(*(timed(study) for _ in range(arguments.repeat)), strict=True)
    scored = sum(each.probabilities is not None for each in results[0].slices)
    print(json.dumps({"seconds": statistics.median(times), "slices": scored}))
