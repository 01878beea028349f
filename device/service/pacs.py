"""Retrieve a series from a DICOMweb server (WADO-RS), and store a report in it (STOW-RS)."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import requests
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from device.errors import GreyzoneError
from device.service.settings import Archive
from device.types import Reason, Refusal

_DICOM_PARTS = 'multipart/related; type="application/dicom"'
_CONNECT_AND_READ_SECONDS = (10, 300)
_FAILED_INSTANCES = "00081198"
MAX_INSTANCES = 1000


class UnavailableError(GreyzoneError):
    """The archive may do better later. The message holds no UID, and so can be logged."""


def retrieve(archive: Archive, study: str, series: str, folder: Path, limit: int, alive: Callable[[], None]) -> None:
    """Write each instance as it is stored. Streamed, because one level of a slide can be larger than memory."""
    accept = {"Accept": f"{_DICOM_PARTS}; transfer-syntax=*"}
    with _request(archive, "GET", f"studies/{study}/series/{series}", accept) as response, _Parts(folder) as parts:
        if response.status_code != 200:
            answer = f"The archive answered {response.status_code} to the request for this series."
            raise Refusal(Reason.NOT_RETRIEVED, f"{answer} Check both UIDs, and the service's access.")
        try:
            parser, size = parts.parser(response.headers.get("Content-Type", "")), 0
            for chunk in response.iter_content(2**20):
                if (size := size + len(chunk)) > limit:
                    raise Refusal(Reason.TOO_LARGE, f"The series is over this service's limit of {limit:,} bytes.")
                parser.write(chunk)
                alive()
        except (FormParserError, KeyError):
            raise Refusal(Reason.NOT_RETRIEVED, "The archive's answer is not DICOMweb. Check --dicomweb.") from None
    if not parts.complete:
        raise UnavailableError("The archive's answer was cut short.")


def store(archive: Archive, instance: bytes) -> int:
    """The archive's status, which is 200 only if it stored the instance. Storing it twice leaves one."""
    boundary = uuid.uuid4().hex
    head, tail = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n", f"\r\n--{boundary}--"
    headers = {"Content-Type": f"{_DICOM_PARTS}; boundary={boundary}", "Accept": "application/dicom+json"}
    with _request(archive, "POST", "studies", headers, head.encode() + instance + tail.encode()) as response:
        # 202 covers both an instance that was refused and one that was stored with a warning.
        if response.status_code == 202 and not response.json().get(_FAILED_INSTANCES, {}).get("Value"):
            return 200
        return response.status_code


@contextmanager
def _request(
    archive: Archive, method: str, path: str, headers: dict[str, str], body: bytes | None = None
) -> Iterator[requests.Response]:
    if archive.authorization:
        headers = headers | {"Authorization": archive.authorization}
    try:
        with requests.request(
            method,
            f"{archive.url.rstrip('/')}/{path}",
            headers=headers,
            data=body,
            stream=True,
            allow_redirects=False,
            timeout=_CONNECT_AND_READ_SECONDS,
        ) as response:
            if response.status_code >= 500 or response.status_code in (408, 429):
                raise UnavailableError(f"The archive answered {response.status_code}.")
            yield response
    except requests.RequestException as error:
        raise UnavailableError(f"The archive could not be reached ({type(error).__name__}).") from None


class _Parts(ExitStack):
    """Writes the parts of a multipart message as numbered files."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._count, self.complete = folder, 0, False

    def parser(self, content_type: str) -> MultipartParser:
        boundary = parse_options_header(content_type)[1][b"boundary"]
        return MultipartParser(
            boundary,
            {"on_part_begin": self._begin, "on_part_data": self._data, "on_part_end": self.close, "on_end": self._end},
        )

    def _begin(self) -> None:
        self._count += 1
        if self._count > MAX_INSTANCES:
            raise Refusal(Reason.TOO_LARGE, f"The series has over {MAX_INSTANCES} instances, so it is not one slide.")
        self._file = self.enter_context((self._folder / f"{self._count}.dcm").open("wb"))

    def _data(self, data: bytes, start: int, end: int) -> None:
        self._file.write(memoryview(data)[start:end])

    def _end(self) -> None:
        self.complete = True
