"""A DICOMweb server with the faults that Orthanc lacks: it ignores offsets and filters, and may send too few files."""

import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support import json_lines, run_command, slices_of


def answer(**values):
    tags = {"study": "0020000D", "series": "0020000E", "modality": "00080060", "held": "00080061", "count": "00201209"}
    return {tags[name]: {"Value": [value]} for name, value in values.items()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.asked.append(self.path)
        if path == "/studies":
            self.reply(
                "application/dicom+json",
                json.dumps([answer(study="1.1", held="CT"), answer(study="1.2", held="MR")]).encode(),
            )
        elif path.endswith("/series"):
            series = [answer(series="2.1", modality="CT", count=32), answer(series="2.2", modality="PT", count=9)]
            self.reply("application/dicom+json", json.dumps(series).encode())
        else:
            parts = b"".join(
                b"--B\r\nContent-Type: application/dicom\r\n\r\n" + each + b"\r\n" for each in self.server.files
            )
            self.reply('multipart/related; type="application/dicom"; boundary=B', parts + b"--B--")

    def reply(self, kind, content):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(phantom):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.files, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        for dataset in slices_of(phantom.study):
            dataset.save_as(buffer := io.BytesIO(), enforce_file_format=True)
            server.files.append(buffer.getvalue())
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_a_short_download_is_an_error_and_a_whole_one_is_fetched_once(server, expected, tmp_path):
    whole, server.files = server.files, server.files[:12]
    (result,) = json_lines(run_command("predict", server.url, "--json", "--output", tmp_path))
    assert (result["status"], "only 12 of its 32 files" in result["reason"]) == ("error", True)
    server.files = whole
    for _ in range(2):
        (result,) = json_lines(run_command("predict", server.url, "--json", "--output", tmp_path))
        assert (result["source"], result["label"]) == (f"{server.url}/studies/1.1", expected["chest"]["label"])
    assert [path for path in server.asked if "/series/" in path] == ["/studies/1.1/series/2.1"] * 2
    assert "ModalitiesInStudy=CT" in server.asked[0]
    assert len(list(tmp_path.glob("*.json"))) == 1


def test_a_password_in_an_address_is_refused_and_not_repeated():
    outcome = run_command("predict", "http://me:secret@127.0.0.1:1")
    assert (outcome.exit_code, "secret" in outcome.output) == (2, False)
