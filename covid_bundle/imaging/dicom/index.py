"""Gathering frames into studies, wherever their files lie."""

import os
import pickle
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from covid_bundle.imaging.dicom.header import Frame, is_valid_uid

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


@dataclass(frozen=True)
class IndexedStudy:
    frames: tuple[Frame, ...]
    own_folders: frozenset[str]  # those of its folders that hold no other study


class StudyIndex:
    """No study is known to be whole until the last file is seen, so frames wait in a temporary database on disk."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            """
            CREATE TABLE file (study TEXT, frames BLOB);
            CREATE INDEX by_study ON file (study);
            CREATE TABLE place (folder BLOB, study TEXT, PRIMARY KEY (folder, study)) WITHOUT ROWID;
            """
        )

    def close(self) -> None:
        self._database.close()

    def add(self, frames: list[Frame]) -> None:
        """Add the frames of one file."""
        tags, folder = frames[0].study, frames[0].file.folder
        # An anonymiser may give every study the same stand-in for a UID; then only the folder tells them apart.
        identifying = is_valid_uid(tags.uid) or UUID.fullmatch(tags.uid)
        study = ascii((tags.uid, tags.patient_id) if identifying else (tags, folder))
        self._database.execute("INSERT INTO file VALUES (?, ?)", (study, pickle.dumps(frames)))
        self._database.execute("INSERT OR IGNORE INTO place VALUES (?, ?)", (os.fsencode(folder), study))

    def __len__(self) -> int:
        return int(self._database.execute("SELECT COUNT(DISTINCT study) FROM place").fetchone()[0])

    def has_one_study(self, folder: str) -> bool:
        query = "SELECT study FROM place WHERE folder = ? LIMIT 2"
        return len(self._database.execute(query, (os.fsencode(folder),)).fetchall()) == 1

    def __iter__(self) -> Iterator[IndexedStudy]:
        for (study,) in self._database.execute("SELECT study FROM file GROUP BY study ORDER BY MIN(rowid)"):
            rows = self._database.execute("SELECT frames FROM file WHERE study = ? ORDER BY rowid", (study,))
            for frames in _split_doubtful([frame for (row,) in rows for frame in pickle.loads(row)]):
                folders = {frame.file.folder for frame in frames}
                yield IndexedStudy(tuple(frames), frozenset(filter(self.has_one_study, folders)))


def _split_doubtful(frames: list[Frame]) -> list[list[Frame]]:
    """Where UIDs have been tampered with, they join folders only while no series has a stack of slices in two."""
    instances = {(frame.sop_uid, frame.index) for frame in frames}
    one_place_each = len(instances) == len({(frame.sop_uid, frame.index, frame.position) for frame in frames})
    if is_valid_uid(frames[0].study.uid) and one_place_each:
        return [frames]
    counts = Counter((frame.series, frame.file.folder) for frame in frames)
    stacked = [series for (series, _), count in counts.items() if count > 1]
    if len(set(stacked)) == len(stacked):
        return [frames]
    by_folder = defaultdict(list)
    for frame in frames:
        by_folder[frame.file.folder].append(frame)
    return list(by_folder.values())
