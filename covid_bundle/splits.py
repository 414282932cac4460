"""Dealing groups of cases out to training, validation and test."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

Split = Literal["train", "val", "test"]
SHARES: dict[Split, float] = {"train": 0.6, "val": 0.2, "test": 0.2}


def assign_splits(
    labels: Sequence[str], groups: Sequence[int], seed: int, shares: Mapping[Split, float] = SHARES
) -> list[Split]:
    """Deal whole groups out, label by label, each to the split that is furthest behind its share.

    Unlike scikit-learn's splitters this serves a label with only a few groups: its first three go to different splits.
    """
    members = defaultdict(list)
    for label, group in zip(labels, groups, strict=True):
        members[group].append(label)
    overall = Counter(labels)
    order = list(members)
    random.Random(seed).shuffle(order)
    # A group that could overfill a small split is dealt first, and so goes to training.
    order.sort(key=lambda group: len(members[group]) < min(shares.values()) * overall[members[group][0]] / 2)
    dealt: Counter[tuple[str, Split]] = Counter()
    split_of = {}
    for group in order:
        rarest = min(members[group], key=lambda label: (overall[label], label))
        split_of[group] = min(shares, key=lambda split: dealt[rarest, split] / shares[split])
        dealt.update((label, split_of[group]) for label in members[group])
    return [split_of[group] for group in groups]
