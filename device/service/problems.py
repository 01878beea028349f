"""Every failure as a status and a sentence, and every request as a line in the log and a metric."""

import errno
import sqlite3
import time
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from device.errors import InputError
from device.service.jobs import Problem
from device.service.logs import log, log_failure
from device.service.metrics import Metrics
from device.service.store import ConflictError, QueueFullError

_MEANINGS = {
    401: "No valid token",
    403: "The token is limited to something else",
    404: "No such job, or it has no such file",
    408: "The upload stalled",
    409: "The job is not in a state for this, or the idempotency key was used for another request",
    413: "The body is too large",
    415: "The body is neither a slide nor JSON",
    422: "The request cannot be used as given",
    429: "The queue is full",
    503: "The service cannot score slides now",
    507: "The service's disk is full",
}
_STATUSES = {InputError: 422, ConflictError: 409, QueueFullError: 429, ClientDisconnect: 400}
_METHODS = ("GET", "POST", "DELETE")


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem, "description": _MEANINGS[status]} for status in statuses}


def explain_failures(app: FastAPI, metrics: Metrics) -> None:
    for kind in _STATUSES:
        app.add_exception_handler(kind, _refused)
    for invalid in (RequestValidationError, ValidationError):
        app.exception_handler(invalid)(_invalid)
    app.add_middleware(_Observed, metrics=metrics)


async def _refused(_: Request, error: Exception) -> JSONResponse:
    status = _STATUSES[type(error)]
    return JSONResponse({"detail": str(error)}, status, {"Retry-After": "30"} if status == 429 else None)


async def _invalid(_: Request, error: RequestValidationError | ValidationError) -> JSONResponse:
    problems = [f"{'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg']}" for problem in error.errors()]
    return JSONResponse({"detail": "\n".join(problems)}, 422)


class _Observed:
    """Logs a route's pattern and never its address, and keeps an error's text out of the log."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), None

        async def watched(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"cache-control", b"no-store")]
            await send(message)

        try:
            await self._app(scope, receive, watched)
        except Exception as error:
            log_failure("A request failed", error)
            if status is None:
                await _failure(error)(scope, receive, watched)
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route, seconds = getattr(scope.get("route"), "path", "other"), time.perf_counter() - started
        self._metrics.requests.labels(method, route, status).observe(seconds)
        if method != "GET" or status != 200:
            log.info("%s %s %s %.0f ms", method, route, status, 1000 * seconds)
        return None


def _failure(error: Exception) -> JSONResponse:
    no_space = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    if no_space or getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        return JSONResponse({"detail": f"{_MEANINGS[507]}. Try again later."}, 507)
    return JSONResponse({"detail": "The service failed, and its log says where. Try again later."}, 500)
