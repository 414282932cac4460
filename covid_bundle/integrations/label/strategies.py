"""Which study to ask a reader about next."""

import json
import random
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from monailabel.interfaces.tasks.scoring import ScoringMethod
from monailabel.interfaces.tasks.strategy import Strategy

from covid_bundle.errors import StudyError
from covid_bundle.imaging import CtSlices
from covid_bundle.imaging.outlining.framing import network_input
from covid_bundle.imaging.outlining.outliner import stored_outliner
from covid_bundle.integrations.label.datastore import Studies
from covid_bundle.integrations.label.readings import UNNAMED
from covid_bundle.integrations.label.versions import Versions
from covid_bundle.output import write_json
from covid_bundle.reports.explanation import Explanation

SCORED_A_REQUEST = 30
UNSURE_LOGIT = 1.4  # a probability from 0.2 to 0.8
SLICES_LOOKED_AT = 24

Margins = dict[str, float | None]


class Certainty(ScoringMethod):
    """How sure the default model is of each unlabelled study, by the name of the strategy that goes by it."""

    def __init__(self, versions: Versions) -> None:
        super().__init__("Score every unlabelled study, so that the least certain of them all can be offered.")
        self.versions = versions

    def __call__(self, request: dict[str, Any], datastore: Studies) -> dict[str, Margins]:
        predictor, allowed, margins = self.versions.load(), request.get("limit", float("inf")), {}
        for image_id in datastore.get_unlabeled_images():
            file = datastore.work / "certainty" / predictor.model.info.id / f"{image_id}.json"
            if not file.exists() and (allowed := allowed - 1) >= 0:
                try:
                    write_json(file, _margins(Explanation.of(datastore.catalogue.scan(image_id), predictor)))
                except StudyError:  # it may be back later
                    continue
            if file.exists():
                margins[image_id] = json.loads(file.read_bytes())
        return margins


def _margins(explanation: Explanation) -> Margins:
    result, slices = explanation.result, explanation.slices
    positive = (result.probabilities or {}).get(explanation.info.classes.positive)
    outliner = explanation.prepared.model.outliner_onnx
    return {
        "least_certain": None if positive is None else abs(positive - (result.threshold or 0)),
        "least_certain_outlines": _sure_share(slices, outliner) if isinstance(slices, CtSlices) else None,
    }


def _sure_share(slices: CtSlices, outliner: Path | None) -> float:
    """Of the lungs: where the outliner is sure both that it is lung and whether it is opaque."""
    views = slices.lungs.outline.hu[slices.kept]
    sample = views[:: -(-len(views) // SLICES_LOOKED_AT), None].astype(np.float32)
    lung, opaque = stored_outliner(outliner).logits(network_input(sample)).swapaxes(0, 1)
    is_sure = (lung > UNSURE_LOGIT) & (np.abs(opaque) > UNSURE_LOGIT)
    return float(is_sure.sum() / max(1, (lung > -UNSURE_LOGIT).sum()))


class InTurn(Strategy):
    """A study that has been offered and passed over waits until the others have had their turn."""

    def __call__(self, request: dict[str, Any], datastore: Studies) -> Iterator[dict[str, Any]]:
        """All that may be offered, in order. The app takes the first that can be read."""

        def last_offered(sample: dict[str, Any]) -> int:
            offers = datastore.get_image_info(sample["id"]).get("strategy", {})
            return int(offers.get(request["strategy"], {}).get("ts", 0))

        return iter(sorted(self.samples(request, datastore), key=last_offered))

    def samples(self, request: dict[str, Any], datastore: Studies) -> list[dict[str, Any]]:
        raise NotImplementedError


class LeastCertain(InTurn):
    def __init__(self, certainty: Certainty, description: str) -> None:
        super().__init__(description)
        self.certainty = certainty

    def samples(self, request: dict[str, Any], datastore: Studies) -> list[dict[str, Any]]:
        found = self.certainty({"limit": SCORED_A_REQUEST}, datastore)
        samples = [{"id": image_id, "margin": own[request["strategy"]]} for image_id, own in found.items()]
        return sorted((each for each in samples if each["margin"] is not None), key=itemgetter("margin"))


class AtRandom(InTurn):
    def samples(self, request: dict[str, Any], datastore: Studies) -> list[dict[str, Any]]:
        image_ids = datastore.get_unlabeled_images()
        return [{"id": image_id} for image_id in random.sample(image_ids, len(image_ids))]


class SecondReading(InTurn):
    def samples(self, request: dict[str, Any], datastore: Studies) -> list[dict[str, Any]]:
        reader = request.get("client_id") or UNNAMED
        readers = {own: [each.reader for each in datastore.readings.of(own)] for own in datastore.get_labeled_images()}
        return [{"id": own} for own in sorted(readers, key=lambda own: len(readers[own])) if reader not in readers[own]]
