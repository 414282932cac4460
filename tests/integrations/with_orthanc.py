"""Run by test_orthanc.py in a network namespace, since Orthanc listens on every address. Prints what it saw."""

import json
import sys
from pathlib import Path

from tests.integrations.servers import label_server, running

PORT = 8042
orthanc_program, study, results, folder = sys.argv[1], *map(Path, sys.argv[2:])
config = {
    "StorageDirectory": str(folder / "storage"),
    "IndexDirectory": str(folder / "storage"),
    "HttpPort": PORT,
    "DicomServerEnabled": False,
    "Plugins": ["/usr/share/orthanc/plugins/libOrthancDicomWeb.so"],
}
(folder / "orthanc.json").write_text(json.dumps(config))
with running([orthanc_program, folder / "orthanc.json"], PORT, "/system", folder / "orthanc.log") as orthanc:
    for file in [*study.iterdir(), *results.rglob("*.dcm")]:
        orthanc.post("/instances", content=file.read_bytes()).raise_for_status()
    with label_server(f"http://127.0.0.1:{PORT}/dicom-web", folder) as label:
        offered = label.post("/activelearning/least_certain").json()["id"]
        saved = label.put("/datastore/label", params={"image": offered}, files={"label": ("a.txt", "covid")})
        seen = {
            "studies": [each["MainDicomTags"]["StudyInstanceUID"] for each in orthanc.get("/studies?expand").json()],
            "modalities": sorted(each["MainDicomTags"]["Modality"] for each in orthanc.get("/series?expand").json()),
            "offered": offered,
            "result": label.post("/infer/covid", params={"image": offered}).json(),
            "saved": saved.status_code,
        }
print(json.dumps(seen))
