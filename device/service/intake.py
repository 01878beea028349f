"""From a request to a job that is safely on disk."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import UUID, uuid4

from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool

from device.errors import InputError
from device.service.job_files import sync
from device.service.jobs import JobStatus, Lookup, Submission, Upload
from device.service.settings import Settings
from device.service.store import Store

MAX_JSON_BYTES = 64 * 1024
_BATCH_BYTES = 4 * 2**20
SILENCE_SECONDS = 60
"""A client that sends nothing for this long gives up its place in the queue."""


class Intake:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._arriving = 0

    async def accept(self, request: Request, client: str, key: str | None, upload: Upload) -> JobStatus:
        identity = uuid4()
        files = self._store.files(identity)
        try:
            job = await self._accept_as(identity, request, client, key, upload)
        except Exception:  # not a cancellation: the job may then yet be accepted, and if not, the next start tidies up
            await run_in_threadpool(files.erase)
            raise
        if job.id != identity:  # a retry
            await run_in_threadpool(files.erase)
        return job

    async def _accept_as(self, job: UUID, request: Request, client: str, key: str | None, upload: Upload) -> JobStatus:
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind == "application/json":
            if request.query_params:
                raise InputError("With a JSON body, give every option in the body and none in the query.")
            lookup = Lookup.model_validate_json(await json_body(request), strict=True)
            return await run_in_threadpool(self._look_up, job, lookup, client, key)
        if kind.startswith(("multipart/", "text/", "application/x-www-form")):
            advice = "Send a slide as the whole body with Content-Type application/octet-stream"
            raise HTTPException(415, f"{advice}, or name one with Content-Type application/json.")
        return await self._receive(job, request, client, key, upload)

    def _look_up(self, job: UUID, lookup: Lookup, client: str, key: str | None) -> JobStatus:
        submission = Submission(lookup=lookup)
        # A retry succeeds even if the slide has since been moved away.
        if earlier := self._store.repeated(client, key, submission):
            return earlier
        if lookup.path:
            self._settings.slide_at(lookup.path)
        elif not self._settings.archive:
            raise InputError("This service takes no UIDs: it was started without --dicomweb. Upload the slide.")
        return self._store.accept(job, client, key, submission)

    async def _receive(self, job: UUID, request: Request, client: str, key: str | None, upload: Upload) -> JobStatus:
        # Uploads under way hold a place too, or together they could fill the disk.
        if not self._store.keyed(client, key):
            self._store.require_room(self._arriving)
        self._arriving += 1
        try:
            digest = await _save(_body(request, self._settings.max_slide_bytes), self._store.files(job).upload)
            submission = Submission(upload=upload, upload_hash=digest)
            return await run_in_threadpool(self._store.accept, job, client, key, submission)
        finally:
            self._arriving -= 1


async def json_body(request: Request) -> bytes:
    return b"".join([chunk async for chunk in _body(request, MAX_JSON_BYTES)])


async def _body(request: Request, limit: int) -> AsyncIterator[bytes]:
    too_large = HTTPException(413, f"The body is over the limit of {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    chunks, size = request.stream(), 0
    while True:
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise HTTPException(408, f"Nothing arrived for {SILENCE_SECONDS} seconds.") from None
        if chunk is None:
            return
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk


async def _save(chunks: AsyncIterator[bytes], path: Path) -> str:
    """Write a file so that it survives a power cut, and give its SHA-256."""
    path.parent.mkdir(parents=True)
    digest = hashlib.sha256()
    with path.open("wb") as file, ThreadPoolExecutor(1) as disk:

        def write(batch: list[bytes]) -> None:
            block = b"".join(batch)
            digest.update(block)
            file.write(block)

        # One batch is hashed and written while the next arrives. A hop to a thread for each chunk costs more than both.
        batch, size, writing = [], 0, asyncio.wrap_future(disk.submit(write, []))
        async for chunk in chunks:
            batch.append(chunk)
            if (size := size + len(chunk)) >= _BATCH_BYTES:
                await writing
                batch, size, writing = [], 0, asyncio.wrap_future(disk.submit(write, batch))
        await writing
        await asyncio.wrap_future(disk.submit(write, batch))
        if not file.tell():
            raise InputError("The body is empty. Send a slide, or name one in JSON.")
    await run_in_threadpool(sync, path, *path.parents[:3])
    return digest.hexdigest()
