"""The device: a verified bundle that turns slides into calls."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from device.bundle import Bundle
from device.calls import aggregate, call_early, clear_of_thresholds
from device.errors import CrashError
from device.fingerprint import code_hash
from device.models.runtime import Runner, Runtime, full_precision, one_torch_thread, reduced_format
from device.scoring import Scoring
from device.slide import open_slide
from device.slide.files import slide_hash, watch
from device.slide.grid import Grid
from device.slide.processes import Processes, processes
from device.slide.tissue import Tissue
from device.threads import cores
from device.tiles import TileBatch, iter_tiles
from device.tumour import keep_tumour
from device.types import (
    REFERENCE,
    BiomarkerResult,
    NumericPath,
    Options,
    Pixels,
    Progress,
    Reason,
    Refusal,
    SlideResult,
    TileScores,
)

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class _Calls:
    biomarkers: dict[str, BiomarkerResult]
    tiles: TileScores
    path: NumericPath


class Device:
    """Several threads may use one device at once."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.manifest, self.digest = bundle, bundle.manifest, bundle.digest
        self._runtime = Runtime(bundle.weights)

    def predict(
        self,
        slide: str | Path,
        options: Options = REFERENCE,
        *,
        mpp: float | None = None,
        progress: Progress | None = None,
    ) -> SlideResult:
        """The calls for a slide, or the reason why it has none. `mpp` states its true microns per level-0 pixel."""
        self.prepare(options)
        started, path = time.perf_counter(), Path(slide)
        facts: dict[str, object] = {}
        changed = watch(path)
        with ThreadPoolExecutor(1) as background, one_torch_thread():
            content = background.submit(slide_hash, path)
            try:
                with open_slide(path, mpp, self.manifest.preprocessing.icc) as opened:
                    facts["mpp"] = opened.mpp
                    tissue = Tissue(opened, self.manifest.preprocessing, options, progress, self._processes(options))
                    facts |= self._examine(tissue, options)
                if content.exception():
                    raise Refusal(Reason.UNREADABLE, "Part of the file cannot be read, so it has no hash.")
            except Refusal as refusal:
                facts = {"mpp": facts.get("mpp"), **self._refused(refusal, options)}
            except CrashError as error:
                raise CrashError(f"{path}: {error}") from None
        digest = None if content.exception() else content.result()
        if changed():  # so neither the hash nor the scores are known to be of one file
            digest, facts = None, self._refused(Refusal(Reason.UNREADABLE, "The file changed as it was read."), options)
        return SlideResult.model_validate(
            facts
            | {"slide": os.fsencode(path.name).decode(errors="replace")}
            | {"slide_hash": digest, "stated_mpp": mpp}
            | self.bundle.identity
            | {"seconds": round(time.perf_counter() - started, 3)}
        )

    def prepare(self, options: Options = REFERENCE) -> None:
        """Load the readers and networks now, rather than at the first slide."""
        import_module("device.slide.formats")
        self._processes(options)
        self._tumour_runner(options)
        self._runner(options, self.numeric_path(options))

    def numeric_path(self, options: Options = REFERENCE) -> NumericPath:
        """The arithmetic that these options lead to on this machine."""
        full = full_precision(options.hardware)
        # An early call stops as soon as it clears a threshold, which leaves no room for rounding.
        if options.precision == "full" or (options.early and self.manifest.early_calls):
            return full
        reduced, chosen = reduced_format(full.hardware), self.manifest.select(options.biomarkers).values()
        if reduced and all(biomarker.allows(reduced) for biomarker in chosen):
            return NumericPath(hardware=full.hardware, format=reduced)
        return full

    def fingerprint(self, options: Options = REFERENCE) -> str:
        """Identifies all that the scores depend on, but for the slide, its stated resolution and `options.alter`."""
        facts = [
            {
                name: biomarker.model.model_dump(exclude={"development"})
                for name, biomarker in self.manifest.select(options.biomarkers).items()
            },
            self.manifest.preprocessing.model_dump(),
            self.manifest.tumour and self.manifest.tumour.model_dump(exclude={"development"}),
            self.digest if options.early and self.manifest.early_calls else None,
            str(self.numeric_path(options)),
            code_hash(),
        ]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    def tile_picture(self, slide: str | Path, x: int, y: int, mpp: float | None = None) -> Pixels:
        """The tile with this level-0 corner, in the slide's own colours."""
        with open_slide(slide, mpp, self.manifest.preprocessing.icc) as opened:
            grid = Grid(opened, self.manifest.preprocessing.tiles)
            pixels, decoded = grid.read(grid.at(np.array([[x, y]]) + grid.side / 2))
        if not decoded.all():
            raise Refusal(Reason.CORRUPT, f"The tile at {x}, {y} cannot be decoded.")
        return np.asarray(pixels[0])

    def tiles(self, slide: str | Path, mpp: float | None = None, limit: int | None = None) -> Iterator[TileBatch]:
        """What the biomarkers' networks see of a slide, or a seeded random sample of it."""
        return iter_tiles(slide, self.manifest.preprocessing, mpp, self.manifest.tumour, self._runtime, limit)

    def networks(self, biomarker: str) -> list["nn.Module"]:
        """Plain timm copies of a biomarker's networks. Changing them changes no call."""
        model = self.manifest.select([biomarker])[biomarker].model
        return [self._runtime.plain(network, len(model.outputs)) for network in model.networks]

    def _examine(self, tissue: Tissue, options: Options) -> dict[str, object]:
        if self.manifest.tumour and (runner := self._tumour_runner(options)):
            keep_tumour(tissue, self.manifest.tumour, runner)
        calls = self._call(Scoring(tissue, self.manifest.select(options.biomarkers)), options)
        quality, used = tissue.counts(), max(result.tiles for result in calls.biomarkers.values())
        if all(result.score is None for result in calls.biomarkers.values()):
            message = f"Too few tiles are invasive: {used:,}, and the minimum is {tissue.settings.tiles.minimum:,}."
            raise Refusal(Reason.TOO_LITTLE_TUMOUR, message, quality)
        found = {"biomarkers": calls.biomarkers, "tile_scores": calls.tiles, "numeric_path": calls.path}
        return {"status": "scored", "tiles": used, "quality": quality, **found}

    def _call(self, scoring: Scoring, options: Options) -> _Calls:
        manifest, path = self.manifest, self.numeric_path(options)
        if options.early and manifest.early_calls:
            tiles = scoring.until_settled(self._runner(options, path), manifest.early_calls)
            return _Calls(*call_early(tiles, manifest, manifest.early_calls), path)

        def every_tile(path: NumericPath) -> _Calls:
            tiles, minimum = scoring.every_tile(self._runner(options, path)), manifest.preprocessing.tiles.minimum
            results = {name: aggregate(row, manifest.biomarkers[name], minimum) for name, row in tiles.scores.items()}
            return _Calls(results, tiles, path)

        if path.format == "float32":
            return every_tile(path)
        with suppress(Refusal):  # an overflow, which full precision may not share
            calls = every_tile(path)
            if clear_of_thresholds(calls.biomarkers, manifest, path.format):
                return calls
        return every_tile(NumericPath(hardware=path.hardware, format="float32", rescored=True))

    def _refused(self, refusal: Refusal, options: Options) -> dict[str, object]:
        biomarkers = dict.fromkeys(self.manifest.select(options.biomarkers), BiomarkerResult(reason=refusal.reason))
        why = {"reason": refusal.reason, "message": refusal.message, "quality": refusal.counts}
        return {"status": "no_result", "biomarkers": biomarkers, **why}

    def _processes(self, options: Options) -> Processes | None:
        wanted = self.numeric_path(options).hardware == "cuda" if options.processes is None else options.processes
        return processes(options.workers or cores()) if wanted and not options.alter else None

    def _runner(self, options: Options, path: NumericPath) -> Runner:
        models = [biomarker.model for biomarker in self.manifest.select(options.biomarkers).values()]
        return self._runtime.runner(models, self.manifest.preprocessing.tiles.size, path, options.batch)

    def _tumour_runner(self, options: Options) -> Runner | None:
        """Always in full precision, so that every path scores the same tiles."""
        tumour = self.manifest.mask(options.biomarkers)
        return self._runtime.runner([tumour], tumour.tiles.size, full_precision(options.hardware)) if tumour else None
