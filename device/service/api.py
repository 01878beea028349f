"""The HTTP routes."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.concurrency import run_in_threadpool

from device.errors import InputError
from device.service import heatmaps
from device.service.dispatcher import Dispatcher
from device.service.fhir import fhir_bundle
from device.service.intake import Intake
from device.service.jobs import Identity, JobOutcome, JobStatus, Lookup, Upload
from device.service.metrics import Metrics
from device.service.problems import documented, explain_failures
from device.service.store import ConflictError, Store
from device.service.tokens import Tokens
from device.types import SlideResult

_POLL_SECONDS = 0.05
_BYTES = {"schema": {"type": "string", "format": "binary"}}


@dataclass(frozen=True)
class Service:
    device: Identity
    tokens: Tokens
    store: Store
    intake: Intake
    dispatcher: Dispatcher
    metrics: Metrics


def create_app(service: Service) -> FastAPI:
    app = FastAPIOffline(
        title="greyzone",
        version=service.device.software_version,
        summary="Biomarker status predicted from H&E slides. A prediction is not an IHC result.",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.include_router(guarded)
    app.include_router(public)
    explain_failures(app, service.metrics)
    return app


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Running = Annotated[Service, Depends(_service)]


async def _client(
    request: Request,
    service: Running,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str:
    if bearer and (client := service.tokens.client(bearer.credentials)):
        return client
    await run_in_threadpool(service.store.audit.denied, request.client.host if request.client else None)
    raise HTTPException(401, "Send a valid token as Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"})


Client = Annotated[str, Depends(_client)]
Wait = Annotated[float, Query(ge=0, le=300, description="Wait up to this many seconds for the job to be done.")]


async def _job(service: Running, job: UUID, wait: Wait = 0) -> JobStatus:
    deadline = time.monotonic() + wait
    while (found := service.store.job(job)) and found.status != "done" and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
    if found is None:
        raise HTTPException(404, "There is no such job.")
    return found


Found = Annotated[JobStatus, Depends(_job)]


def _outcome(request: Request, service: Running, client: Client, found: Found) -> JobOutcome:
    if found.status != "done":
        raise ConflictError(f"The job is {found.status}. Ask again later, or add ?wait=SECONDS.")
    if (outcome := service.store.outcome(found.id)) is None:
        raise HTTPException(404, "The job's files have been deleted.")
    service.store.audit.record("read", job=found.id, client=client, what=request.scope["route"].name)
    return outcome


Done = Annotated[JobOutcome, Depends(_outcome)]

public = APIRouter(tags=["service"])
guarded = APIRouter(dependencies=[Depends(_client)], responses=documented(401))
_OF_A_DONE_JOB = documented(404, 409, 422)


@guarded.post(
    "/v1/jobs",
    tags=["jobs"],
    status_code=202,
    responses=documented(408, 409, 413, 415, 422, 429, 507),
    openapi_extra={
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": Lookup.model_json_schema()}, "application/octet-stream": _BYTES},
        }
    },
)
async def submit(
    request: Request,
    response: Response,
    service: Running,
    client: Client,
    upload: Annotated[Upload, Query()],
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> JobStatus:
    """Name a slide in JSON, or send it as the body with its options in the query.

    The job is on disk before this answers. The same request with the same `Idempotency-Key` gives the same job.
    """
    job = await service.intake.accept(request, client, idempotency_key, upload)
    service.dispatcher.wake()
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@guarded.get("/v1/jobs/{job}", tags=["jobs"], responses=documented(404, 422))
async def status(found: Found) -> JobStatus:
    return found


@guarded.delete("/v1/jobs/{job}", tags=["jobs"], status_code=204, responses=documented(404, 409, 422))
def delete(service: Running, client: Client, found: Found) -> None:
    """Cancel a queued job, or erase one that is done. The audit log keeps only who did what to it, and when."""
    service.store.delete(found.id, client)


@guarded.get("/v1/jobs/{job}/result", tags=["results"], responses=_OF_A_DONE_JOB)
async def result(outcome: Done) -> SlideResult:
    """What `greyzone predict --json` gives."""
    return outcome.result


class FhirResponse(JSONResponse):
    media_type = "application/fhir+json"


@guarded.get(
    "/v1/jobs/{job}/fhir",
    tags=["results"],
    response_class=Response,
    responses={200: {"content": {FhirResponse.media_type: {"schema": {"type": "object"}}}}, **_OF_A_DONE_JOB},
)
async def fhir(outcome: Done) -> Response:
    """A FHIR R4 transaction Bundle with a DiagnosticReport, its Observations and the Device."""
    return FhirResponse(fhir_bundle(outcome))


@guarded.get(
    "/v1/jobs/{job}/heatmap",
    tags=["results"],
    response_class=Response,
    responses={200: {"content": {"image/png": _BYTES}}, **_OF_A_DONE_JOB},
)
def heatmap(service: Running, outcome: Done, biomarker: str | None = None) -> Response:
    """A biomarker's tile scores over the slide. Its name can be left out if it is the only one."""
    names = list(outcome.result.biomarkers)
    if biomarker is None and len(names) == 1:
        biomarker = names[0]
    if biomarker is None or biomarker not in names:
        raise HTTPException(422, f"biomarker: name one of {', '.join(names)}.")
    if outcome.result.status == "scored":
        with suppress(FileNotFoundError, InputError):  # or a head that gives no attention
            return Response(heatmaps.png(service.store.files(outcome.job), biomarker), media_type="image/png")
    raise HTTPException(404, "This job has no heatmap, as is usual for a slide with no result.")


@guarded.get("/v1/device", tags=["service"])
async def device(service: Running) -> Identity:
    return service.device


@guarded.get("/metrics", tags=["service"], response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(service: Running) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@public.get("/v1/health", responses=documented(503))
async def health(service: Running) -> dict[str, str]:
    """Whether slides can be scored. Needs no token, and says nothing else."""
    if not service.dispatcher.healthy:
        raise HTTPException(503, "Jobs are held up. The service's log says why.")
    return {"status": "ok"}
