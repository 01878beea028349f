"""From a specification to a bundle, with every network tried and every problem reported at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load

from device.bundle import Bundle, Weights, open_bundle, write_bundle
from device.errors import GreyzoneError, InputError
from device.files import require_unused
from device.manifest import Biomarker, Manifest
from device.models.networks import restore, to_input
from device.models.runtime import example_tile, one_torch_thread
from device.precision import measure_rounding
from device.provenance import Development
from device.scorer import Architecture, BiomarkerModel, Network, Output, TumourModel
from device.settings import Preprocessing, Stain, Tiles
from device.slide.files import find_slides, slide_hash
from device.tiles import fit_stain
from device.types import Refusal
from validation.bundling.specification import BiomarkerSpec, DevelopmentSpec, NetworksSpec, Specification, TumourSpec
from validation.cohort.inputs import Inputs
from validation.cohort.training_ids import read_training_ids
from validation.protocol.networks import StainSpec
from validation.protocol.tables import Table
from validation.work.hashing import hash_each


@one_torch_thread()
def create_bundle(spec: Specification, path: Path, out: Path) -> Bundle:
    """`path` is where the specification was read."""
    require_unused(out)
    maker, problems = _Maker(spec, path.parent), list[str]()

    @contextmanager
    def section(name: str) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            problems.extend(f"{path}: {name}{_plain(problem['msg'])}." for problem in error.errors())
        except (GreyzoneError, OSError) as error:
            problems.append(f"{path}: {name}{error}")

    stain, tumour, biomarkers = None, None, {}
    with section("stain: "):
        stain = maker.stain(spec.stain, spec.tiles)
    with section("tumour: "):
        tumour = maker.tumour(spec.tumour) if spec.tumour else None
    for name, biomarker in spec.biomarkers.items():
        with section(f"biomarkers.{name}: "):
            biomarkers[name] = maker.biomarker(biomarker)
    settings = maker.settings.model_copy(update={"stain": stain})
    if not problems:
        with section("reduced_precision: "):
            biomarkers = {name: maker.measured(biomarker, settings) for name, biomarker in biomarkers.items()}
        with section(""):
            about = spec.model_dump(include={"name", "version", "intended_use", "early_calls"})
            manifest = Manifest(
                **about, synthetic=maker.synthetic, preprocessing=settings, tumour=tumour, biomarkers=biomarkers
            )
    if problems:
        raise InputError(*problems)
    return write_bundle(manifest, maker.weights, out)


class _Maker:
    """Turns each part of a specification into its part of a manifest, and gathers the weights."""

    def __init__(self, spec: Specification, folder: Path) -> None:
        self._spec, self._inputs = spec, Inputs(folder)
        self.weights, self.synthetic = Weights(), spec.synthetic
        self.settings = Preprocessing(tiles=spec.tiles, quality=spec.quality, icc=spec.icc)

    def stain(self, spec: StainSpec | None, tiles: Tiles) -> Stain | None:
        if spec is None:
            return None
        try:
            return fit_stain(spec.reference, self.settings.model_copy(update={"tiles": tiles}), spec.mpp)
        except Refusal as refusal:
            raise InputError(f"{spec.reference} cannot be the reference. {refusal}") from None

    def tumour(self, spec: TumourSpec) -> TumourModel:
        if spec.model:
            tiles = spec.tiles or self._spec.tiles
            scorer = self._scorer(spec.model, spec.model.outputs, tiles)
            return TumourModel.model_validate(scorer | {"tiles": tiles, "stain": self.stain(spec.stain, tiles)})
        donor = open_bundle(str(spec.bundle))
        if donor.manifest.tumour is None:
            raise InputError(f"{spec.bundle} holds no tumour model.")
        self.weights.update(donor.weights_of(donor.manifest.tumour))
        self.synthetic |= donor.manifest.synthetic
        return donor.manifest.tumour

    def biomarker(self, spec: BiomarkerSpec) -> Biomarker:
        scorer = self._scorer(spec.model, spec.model.outputs, self._spec.tiles)
        one_sided = spec.thresholds.negative is not None and spec.thresholds.positive is None
        return Biomarker(
            model=BiomarkerModel.model_validate(scorer | {"aggregator": spec.model.aggregator}),
            thresholds=spec.thresholds,
            negative_only=one_sided if spec.negative_only is None else spec.negative_only,
            threshold_development=self._development(spec.threshold_development),
        )

    def measured(self, biomarker: Biomarker, settings: Preprocessing) -> Biomarker:
        asked, stain = self._spec.reduced_precision, self._spec.stain
        if asked is None:
            return biomarker
        slides = [(slide, asked.mpp) for slide in find_slides(asked.slides)]
        slides = slides or ([(stain.reference, stain.mpp)] if stain else [])
        error = measure_rounding(biomarker.model, self.weights, settings, slides)
        return biomarker.model_copy(update={"rounding_error": error})

    def _scorer(self, spec: NetworksSpec, outputs: list[Output], tiles: Tiles) -> dict[str, object]:
        architecture = Architecture(**spec.model_dump(include=set(Architecture.model_fields)))
        return {
            "networks": [self._network(architecture, file, len(outputs), tiles.size) for file in spec.weights],
            "outputs": outputs,
            "min_invasive": spec.min_invasive,
            "development": self._development(spec.development),
        }

    def _network(self, architecture: Architecture, file: Path, outputs: int, size: int) -> Network:
        if not file.is_file():
            raise InputError(f"{file} does not exist. Paths are relative to the specification.")
        content = file.read_bytes()
        try:
            network = restore(architecture, outputs, load(content))
            logits = network(to_input(example_tile(size), architecture))
        except SafetensorError:
            raise InputError(
                f"{file} is not a safetensors file. Pickled checkpoints (.pt, .pth) can run code and are never "
                "opened: convert yours with safetensors.torch.save_file(model.state_dict(), ...)."
            ) from None
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        except (RuntimeError, AssertionError, ValueError) as error:
            raise InputError(f"{architecture.backbone} does not take tiles of {size} pixels: {error}") from None
        if not isinstance(logits, torch.Tensor) or logits.shape != (1, outputs) or not logits.isfinite().all():
            raise InputError(f"{file}: the network does not give {outputs} finite numbers for a tile.")
        return Network(**dict(architecture), weights=self.weights.add_file(content))

    def _development(self, spec: DevelopmentSpec) -> Development:
        def ids(given: list[str] | Table | None) -> list[str] | None:
            return None if given is None else read_training_ids(given, self._inputs)

        slides = None if spec.slides is None else hash_each(slide_hash, find_slides(spec.slides)).values()
        return Development.of(cases=ids(spec.cases), sites=ids(spec.sites), slides=slides)


def _plain(message: str) -> str:
    return message.removeprefix("Value error, ")
