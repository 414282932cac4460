"""ImageNet weights, downloaded once from timm's repositories on huggingface.co."""

from pathlib import Path

import timm
from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

from covid_bundle.errors import SettingError, first_line

WEIGHTS_FILE = "model.safetensors"
LONGEST_WAIT_SECONDS = 24 * 3600


def imagenet_weights(timm_name: str) -> Path:
    """The file with a timm model's weights. Once it is here, nothing is asked of the network."""
    known = timm.get_pretrained_cfg(timm_name)
    if not (known and known.hf_hub_id):
        raise SettingError(f"timm has no weights for {timm_name}; set pretrained to false.")
    repository = known.hf_hub_id
    cached = try_to_load_from_cache(repository, WEIGHTS_FILE)
    if isinstance(cached, str):
        return Path(cached)
    # Behind a slow mirror it may be set to decades, which overflows the HTTP client's timer.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_SECONDS)
    try:
        return Path(hf_hub_download(repository, WEIGHTS_FILE))
    except OSError as error:
        raise SettingError(
            f"The ImageNet weights {repository} could not be downloaded ({first_line(error)}); "
            "set pretrained to false to train without them."
        ) from error
