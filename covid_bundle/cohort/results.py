"""The many words for a test's result."""

import re
from collections.abc import Sequence

from covid_bundle.classes import NEGATIVE, POSITIVE, label_key

# Each is matched against a label_key.
DASH = re.compile(r"[-\N{EN DASH}\N{MINUS SIGN}]")
NO_RESULT = re.compile(
    r"#?n/?a|#[a-z/0]+[!?]|nan|null|unknown|pending|inconclusive|indeterminate|equivocal|invalid|cancell?ed|missing"
    r"|not(done|tested|performed|available|taken)|no(result|test|sample)|rejected|insufficient(sample)?|[-?.]*"
)


def merge_results(labels: Sequence[str]) -> list[str]:
    """Where a result has several words, all become ``positive`` or ``negative``. Numbered classes stay apart."""
    spellings = set(labels) - {""}
    if all(label.isdecimal() for label in spellings):
        return list(labels)
    positives = {label for label in spellings if POSITIVE.fullmatch(label_key(label))}
    negatives = {label for label in spellings if NEGATIVE.fullmatch(label_key(label))}
    if dash_is_negative(labels):
        negatives |= set(filter(DASH.fullmatch, spellings))
    if len(positives) < 2 and len(negatives) < 2:
        return list(labels)
    merged = dict.fromkeys(positives, "positive") | dict.fromkeys(negatives, "negative")
    return [merged.get(label, label) for label in labels]


def are_test_results(labels: Sequence[str]) -> bool:
    """As against diagnoses, or numbered classes."""
    return any(POSITIVE.fullmatch(label_key(label)) and not label.isdecimal() for label in set(labels))


def dash_is_negative(labels: Sequence[str]) -> bool:
    """Beside a plus it is. Otherwise it may as well stand for no result."""
    return any(label.startswith("+") for label in labels)


def unknown_results(labels: Sequence[str]) -> list[str]:
    """The words that would become classes of their own beside a positive test result."""
    spellings = [label for label in dict.fromkeys(labels) if label]
    if not are_test_results(spellings):
        return []
    known = (POSITIVE, NEGATIVE, DASH) if dash_is_negative(labels) else (POSITIVE, NEGATIVE)
    return [label for label in spellings if not any(words.fullmatch(label_key(label)) for words in known)]
