"""What the dictionary forms share."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from monai.config import KeysCollection
from monai.transforms import MapTransform

from covid_bundle.transforms.find_lungs import LUNGS_KEY, FindLungs


class EachKey(MapTransform):
    """Applies an array transform to each key."""

    def __init__(self, keys: KeysCollection, transform: Callable[..., Any], allow_missing_keys: bool) -> None:
        super().__init__(keys, allow_missing_keys)
        self.transform = transform

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        return {**data, **{key: self.transform(data[key]) for key in self.key_iterator(dict(data))}}


class CutByLungs(EachKey):
    """Cuts each key, and the lung mask too, in the same way. Without a mask, the lungs are found in the first key."""

    def __init__(
        self,
        keys: KeysCollection,
        transform: Callable[..., Any],
        lungs_key: str = LUNGS_KEY,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, transform, allow_missing_keys)
        self.lungs_key = lungs_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        keys = list(self.key_iterator(dict(data)))
        if not keys:
            return dict(data)
        lungs = data[self.lungs_key] if self.lungs_key in data else FindLungs()(data[keys[0]])
        cut = {key: self.transform(data[key], lungs) for key in keys}
        return {**data, **cut, self.lungs_key: self.transform(lungs, lungs)}
