"""Our node as a process, and pynetdicom on either side of it, on loopback."""

import json
import subprocess
import sys
from contextlib import suppress

from pydicom.uid import ExplicitVRLittleEndian
from pynetdicom import AE, AllStoragePresentationContexts, evt

from tests.support import free_port, wait_for


class Node:
    def __init__(self, folder, *options):
        self.port, self.output, self.log = free_port(), folder / "node", folder / "node.log"
        self.command = [
            sys.executable,
            "-m",
            "covid_bundle",
            "listen",
            "--port",
            self.port,
            "--output",
            self.output,
            *options,
        ]

    def __enter__(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(list(map(str, self.command)), stderr=log)
        wait_for(lambda: "Listening" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert (self.process.wait(), "Traceback" in self.log.read_text()) == (0, False), self.log.read_text()

    def kill_and_restart(self):
        self.process.kill()
        self.process.wait()
        self.__enter__()

    def results(self):
        with suppress(FileNotFoundError):  # one is being replaced
            return [json.loads(file.read_text()) for file in self.output.glob("[!.]*.json")]
        return []

    def images(self):
        return list(self.output.glob(".node/images/*"))


class Archive:
    """It files by SOPInstanceUID, as a PACS does."""

    def __init__(self, port):
        self.port, self.address = port, f"PACS@127.0.0.1:{port}"
        self.stored, self.count = {}, 0
        self.entity = AE("PACS")
        self.entity.supported_contexts = AllStoragePresentationContexts

    def __enter__(self):
        self.entity.start_server(("127.0.0.1", self.port), block=False, evt_handlers=[(evt.EVT_C_STORE, self._store)])
        return self

    def __exit__(self, *_):
        self.entity.shutdown()

    def reports(self):
        return [each for each in list(self.stored.values()) if each.Modality == "SR"]

    def _store(self, event):
        event.dataset.file_meta = event.file_meta
        self.stored[event.dataset.SOPInstanceUID] = event.dataset
        self.count += 1
        return 0


def store(port, datasets, title="SCANNER"):
    """The status of each; none if the call is refused."""
    entity = AE(title)
    for kind in {dataset.SOPClassUID for dataset in datasets}:
        entity.add_requested_context(kind, ExplicitVRLittleEndian)
    association = entity.associate("127.0.0.1", port, ae_title="COVIDBUNDLE")
    statuses = [association.send_c_store(dataset).Status for dataset in datasets if association.is_established]
    association.release()
    return statuses
