"""Where a server is. This is apart from the clients, whose libraries are slow to load."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from covid_bundle.errors import SettingError

TITLE = "COVIDBUNDLE"
USERNAME, PASSWORD, TOKEN = (f"COVID_BUNDLE_DICOMWEB_{name}" for name in ("USERNAME", "PASSWORD", "TOKEN"))
AE_TITLE = re.compile(r"(?! *$)[ -\[\]-~]{1,16}")


@dataclass(frozen=True)
class Node:
    """One that takes C-STORE."""

    title: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.title}@{self.host}:{self.port}"


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def checked_url(text: str) -> str:
    """A password in it would reach results, tables and logs."""
    if "@" in urlsplit(text).netloc:
        raise SettingError(f"Leave the login out of the address, and set {USERNAME} and {PASSWORD}.")
    return text.rstrip("/")


def checked_title(text: str) -> str:
    if not AE_TITLE.fullmatch(text):
        raise SettingError(f"An AE title has 1 to 16 ASCII characters and no backslash, unlike {text!r}.")
    return text


def parse_destination(text: str) -> Node | str:
    """A node, or a DICOMweb address."""
    if is_url(text):
        return checked_url(text)
    parts = re.fullmatch(r"(.+)@\[?([^@\]]+)\]?:(\d{1,5})", text)
    if not parts or not 0 < int(parts[3]) < 2**16:
        raise SettingError(f"A destination is TITLE@HOST:PORT or a DICOMweb address, not {text!r}.")
    return Node(checked_title(parts[1]), parts[2], int(parts[3]))
