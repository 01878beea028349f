"""A stand-in for a DICOMweb server, on loopback, that holds one synthetic series."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

from pydicom import dcmread

from device.service.settings import Archive
from tests.device.service.dicom import dataset, write_series
from tests.device.slides import tissue

UIDS = {"study_uid": "1.2.3", "series_uid": "1.2.3.4"}


class MockArchive(ThreadingHTTPServer):
    """Gives its `retrievals` and `stores` in turn, and then behaves.

    An answer is a status, a body and perhaps headers; or, for a store, a function from the report to those.
    """

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        write_series(folder, tissue(nuclei=0.45), StudyInstanceUID="1.2.3", SeriesInstanceUID="1.2.3.4")
        parts = [b"--B\r\nContent-Type: application/dicom\r\n\r\n" + file.read_bytes() for file in folder.iterdir()]
        self.whole, self.first_level_only = b"\r\n".join([*parts, b"--B--"]), parts[0] + b"\r\n--B\r\n"
        self.retrievals, self.stores, self.asked, self.received = [], [], [], []
        self.times, self.authorizations, self.required = [], [], None
        self.settings = Archive(f"http://127.0.0.1:{self.server_port}/web/")

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @staticmethod
    def receipt(status, stored=False, failure=None, other_failure=None, uid=None, in_array=False):
        """The answer of PS3.18 Annex I, as pydicom writes it."""

        def answer(report):
            instance = {
                "ReferencedSOPClassUID": report.SOPClassUID,
                "ReferencedSOPInstanceUID": uid or report.SOPInstanceUID,
            }
            body = dataset()
            if stored:
                body.ReferencedSOPSequence = [dataset(**instance)]
            if failure:
                body.FailedSOPSequence = [dataset(**instance, FailureReason=failure)]
            if other_failure:
                body.OtherFailuresSequence = [dataset(FailureReason=other_failure)]
            return status, json.dumps([body.to_json_dict()] if in_array else body.to_json_dict()).encode()

        return answer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mock = self.server
        if self.admitted():
            mock.asked.append(self.path)
            self.answer(*mock.retrievals.pop(0) if mock.retrievals else (200, mock.whole))

    def do_POST(self):
        mock, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.admitted():
            report = dcmread(BytesIO(body.partition(b"\r\n\r\n")[2].rpartition(b"\r\n--")[0]))
            mock.received.append(report)
            answer = mock.stores.pop(0) if mock.stores else mock.receipt(200, stored=True)
            self.answer(*answer(report) if callable(answer) else answer)

    def admitted(self):
        self.server.times.append(time.monotonic())
        self.server.authorizations.append(given := self.headers["Authorization"])
        return self.server.required in (None, given) or self.answer(401, b"")

    def answer(self, status, body, headers=None):
        """With no status, it hangs up."""
        if status:
            kind = 'multipart/related; type="application/dicom"; boundary="B"'
            usual = {
                "Content-Type": kind if self.command == "GET" else "application/dicom+json",
                "Location": "/elsewhere",
            }
            self.send_response(status)
            for header in (usual | (headers or {})).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)
