"""The names that the configs in a bundle of format 1 call, and that today's configs do without."""

from collections.abc import Iterable, Iterator
from typing import Any

from covid_bundle.errors import SettingError
from covid_bundle.scoring import BatchScorer
from covid_bundle.settings import SCOPES, Modality, Settings
from covid_bundle.transforms import ModelInputd, ModelResultd
from covid_bundle.workflows import inference
from covid_bundle.workflows.overlays import refuse_unknown_ids
from covid_bundle.workflows.running import running_config, running_value


def stated_settings() -> Settings:
    """Those of a train.json that has no ``settings`` to pass."""
    return Settings.checked(**{name: running_value(name) for name in running_config() if name in SCOPES})


def check_settings() -> None:
    """Such a config hands each value to its parts unchecked, so text must not stand for anything else."""
    config, settings = running_config(), stated_settings()
    refuse_unknown_ids(config)
    for name in config.keys() & SCOPES.keys():
        meant = getattr(settings, name)
        if isinstance(running_value(name), str) and (meant is None or isinstance(meant, int | float)):
            raise SettingError(f"This bundle's config takes {config[name]!r} as text; write --{name} {meant}.")


def without_finished(studies: Iterable[dict[str, Any]], *_: object) -> Iterator[dict[str, Any]]:
    return inference.unfinished(studies, _scorer())


def PrepareStudyd(info: object, modality: Modality | None) -> ModelInputd:
    return ModelInputd("image", running_value("loaded_model"), modality)


def ConcludeStudyd(info: object) -> ModelResultd:
    return ModelResultd("pred")


def ResultWriter(output_dir: object) -> inference.Delivery:
    return inference.Delivery(_scorer())


def _scorer() -> BatchScorer:
    return BatchScorer(running_value("loaded_model"), running_value("output_dir"), (), running_value("modality"))
