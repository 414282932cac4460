"""Real servers for the tests, on loopback."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx

from tests.support import free_port

ORTHANC = shutil.which("Orthanc") or shutil.which("Orthanc", path="/usr/sbin")


@contextmanager
def running(command, port, ready, log):
    """A client for the server that ``command`` starts."""
    with (
        log.open("w") as file,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False) as client,
    ):
        server = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file)
        try:
            while not _answers(client, ready):
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield client
        finally:
            server.terminate()
            server.wait()


def label_server(studies, folder):
    port = free_port()
    command = [sys.executable, "-m", "covid_bundle", "label", studies, "--work", folder / "work", "--port", port]
    return running(command, port, "/info/", folder / "label.log")


def orthanc_server(folder, port=8042, dicom_port=4242):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == [], (
        "it listens everywhere"
    )
    config = {
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "HttpPort": port,
        "DicomPort": dicom_port,
        "SyncStorageArea": False,
        "Plugins": ["/usr/share/orthanc/plugins/libOrthancDicomWeb.so"],
    }
    folder.mkdir(exist_ok=True)
    (folder / "orthanc.json").write_text(json.dumps(config))
    return running([ORTHANC, folder / "orthanc.json"], port, "/system", folder / "orthanc.log")


def _answers(client, path):
    with suppress(httpx.TransportError):
        return client.get(path).is_success
    return False
