"""What HTTP adds to the time of `predict`, from a tiny slide to an upload of 2 GiB, with three biomarkers."""

import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import requests
from dicomweb_client import DICOMwebClient

from device.settings import Preprocessing, Tiles
from tests.device.bundles import tiny_bundle
from tests.device.service.dicom import write_series
from tests.device.service.harness import ORTHANC_AUTHORIZATION, TOKEN, Server, orthanc, result, submit
from tests.device.slides import tissue, write_slide


def mosaic(side):
    return np.tile(tissue(1024, 1024), (side // 1024, side // 1024, 1))


def upload(server, slide):
    """With curl, which unlike a Python client leaves the cores to the server."""
    command = ["curl", "-sSf", "--noproxy", "*", "-X", "POST", "-T", slide, "-o", os.devnull, "-w", "%header{location}"]
    return subprocess.check_output([*command, "--oauth2-bearer", TOKEN, f"{server.url}/v1/jobs"], text=True)


def measure(server, label, send, repeats):
    rows = []
    for _ in range(repeats):
        started = time.perf_counter()
        job = send()
        accepted = time.perf_counter() - started
        answer = result(server.http, job)
        assert answer["status"] == "scored", answer
        rows.append([accepted, answer["seconds"], time.perf_counter() - started - accepted - answer["seconds"]])
        rows[-1].append(server.http.get(f"{job}/heatmap?biomarker=ER").raise_for_status().elapsed.total_seconds())
        server.http.delete(job)
    figures = "accepted {:.3f} s, predict {:.3f} s, all else {:.3f} s; a heatmap {:.3f} s".format(*np.median(rows, 0))
    print(f"{label:<34} {figures}")


def status_during(server, work):
    job, waits = submit(server.http, json={"path": "tiny.svs"}), []
    with ThreadPoolExecutor(1) as pool, server.client() as http:
        working = pool.submit(work)
        while not working.done():
            waits.append(1000 * http.get(job).elapsed.total_seconds())
            time.sleep(0.02)
        working.result()
    print(f"  status meanwhile: p95 {np.percentile(waits, 95):.1f} ms of {len(waits)}")


def main(folder):
    # Each tile covers 256 pixels of the slide, as usual, but is shrunk: the network is not what is timed here.
    settings = Preprocessing(tiles=Tiles(size=64, mpp=2))
    bundle = tiny_bundle(folder / "bundle", ("ER", "PR", "HER2"), preprocessing=settings).folder
    tiny = write_slide(folder / "tiny.svs", mosaic(1024), compression="jpeg", tile=256)
    large = write_slide(folder / "large.svs", mosaic(8192), compression="jpeg", tile=256, levels=3)
    padded = folder / "padded.svs"
    padded.write_bytes(tiny.read_bytes())
    os.truncate(padded, 2 * 2**30)
    series = write_series(folder / "series", mosaic(8192))
    uids = {"study_uid": series[0].StudyInstanceUID, "series_uid": series[0].SeriesInstanceUID}
    (folder / "orthanc").mkdir()
    credentials = {"GREYZONE_DICOMWEB_AUTHORIZATION": ORTHANC_AUTHORIZATION}
    with (
        orthanc(folder / "orthanc") as url,
        Server(bundle, folder, "--slides", folder, "--dicomweb", url, **credentials) as server,
    ):
        DICOMwebClient(url, requests.Session(), headers={"Authorization": ORTHANC_AUTHORIZATION}).store_instances(
            series
        )
        measure(server, "16 tiles by path", lambda: submit(server.http, json={"path": tiny.name}), 9)
        measure(server, "16 tiles uploaded", lambda: upload(server, tiny), 9)
        measure(server, f"1,024 tiles uploaded ({large.stat().st_size / 1e6:.0f} MB)", lambda: upload(server, large), 1)
        measure(server, "1,024 tiles by DICOMweb (252 MB)", lambda: submit(server.http, json=uids), 1)
        status_during(server, lambda: measure(server, "16 tiles in a 2 GiB upload", lambda: upload(server, padded), 1))
        print(f"server's memory: {psutil.Process(server.process.pid).memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
