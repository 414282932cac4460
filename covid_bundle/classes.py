"""A model's classes, and the part that each plays."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from covid_bundle.errors import CohortError, SettingError

# Each is matched against a label_key. First a test's results, and then those together with diagnoses.
_TEST = "(covid(19)?|sarscov2|pcr)?"
POSITIVE = re.compile(rf"{_TEST}(positive|pos|detected)|\++|\+ve|\(\+\)|yes|y|true|1")
NEGATIVE = re.compile(rf"{_TEST}(negative|neg|(not|un)detected)|-ve|\(-\)|no|n|false|0")
POSITIVE_NAMES = re.compile(rf"{POSITIVE.pattern}|{_TEST}\+|covid(19)?|sarscov2|pct")
NORMAL_NAMES = re.compile(rf"{NEGATIVE.pattern}|{_TEST}-|(no|non|not)(covid(19)?|detected)|normal|clear|healthy|nct")
UNINFORMATIVE_NAME = "nict"
MAX_CLASSES = 100


def label_key(label: str) -> str:
    """Equal for spellings of one label: ``Non-COVID``, ``non_covid`` and ``non covid``."""
    plain = unicodedata.normalize("NFKC", label).casefold().strip(" .\0")
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", "", plain)


def unify_spellings(labels: Sequence[str]) -> list[str]:
    """Each label in its commonest spelling; among equals, the shortest, and then the one in lower case."""
    counts = Counter(labels)
    ranked = sorted(counts, key=lambda label: (counts[label], label.isascii(), -len(label), label))
    spelling = {label_key(label): label for label in ranked}
    return [spelling[label_key(label)] for label in labels]


@dataclass(frozen=True)
class Classes:
    """The names, in the order of a network's outputs.

    Attributes:
        positive: the class that the threshold applies to.
        normal: the class of unaffected lung, if there is one. Pooling looks for the slices least like it.
        uninformative: the class of slices without lung (NiCT), if there is one. Pooling leaves them out.
    """

    names: tuple[str, ...]
    positive: str
    normal: str | None = None
    uninformative: str | None = None

    def __len__(self) -> int:
        return len(self.names)

    def index(self, label: str) -> int:
        for index, name in enumerate(self.names):
            if label_key(name) == label_key(label):
                return index
        raise CohortError(f"The label {label!r} is not among the model's classes: {', '.join(self.names)}.")

    def meant_by(self, label: str) -> str:
        """The class of that name or, for another word for COVID-19 or its absence, the one that stands for it."""
        key = label_key(label)
        if key not in map(label_key, self.names) and POSITIVE_NAMES.fullmatch(label_key(self.positive)):
            if POSITIVE_NAMES.fullmatch(key):
                return self.positive
            if NORMAL_NAMES.fullmatch(key) and self.normal:
                return self.normal
        return self.names[self.index(label)]

    def asks_the_same_as(self, other: "Classes") -> bool:
        """Whether the two positive classes are one, or are both words for COVID-19."""
        keys = {label_key(self.positive), label_key(other.positive)}
        return len(keys) == 1 or all(map(POSITIVE_NAMES.fullmatch, keys))

    def positive_or_not(self) -> "Classes":
        return Classes((f"non_{self.positive}", self.positive), self.positive, f"non_{self.positive}")

    @classmethod
    def of(cls, labels: Iterable[str], positive: str | None = None) -> "Classes":
        """Tell each class's part from its name. The positive class comes last."""
        names = sorted(set(labels))
        if len(names) > MAX_CLASSES:
            raise CohortError(f"The data has {len(names)} different labels, more than the limit of {MAX_CLASSES}.")
        for name in names:
            if name.startswith(("$", "@", "%")):
                raise CohortError(f"The label {name!r} would be code in a MONAI config; start it with a letter.")
        normals = [name for name in names if NORMAL_NAMES.fullmatch(label_key(name))]
        uninformative = next((name for name in names if label_key(name) == UNINFORMATIVE_NAME), None)
        findings = [name for name in names if name != uninformative]
        if positive is not None:
            candidates = [name for name in findings if label_key(name) == label_key(positive)]
        elif len(findings) > 2 and all(name.isdecimal() for name in findings):
            candidates = []  # each collection numbers its classes in its own way
        elif len(findings) == 2 and len(normals) == 1:
            candidates = [name for name in findings if name not in normals]
        else:
            candidates = [name for name in findings if POSITIVE_NAMES.fullmatch(label_key(name))]
        if len(candidates) != 1:
            problem = f"There is no class {positive!r}" if positive else "It is not obvious which class is positive"
            raise SettingError(f"{problem}; set positive_class to one of {', '.join(findings)}.")
        others = [name for name in findings if name != candidates[0]]
        normals = others if len(others) == 1 else [name for name in normals if name in others]
        return cls(
            names=(*(name for name in names if name != candidates[0]), candidates[0]),
            positive=candidates[0],
            normal=normals[0] if len(normals) == 1 else None,
            uninformative=uninformative,
        )
