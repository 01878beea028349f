"""Macenko's stain normalisation (Macenko et al., ISBI 2009), with one estimate for the whole slide."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from device.settings import StainProfile
from device.types import Pixels, Reason, Refusal

if TYPE_CHECKING:
    from torch import Tensor

WHITE = 240.0
"""Glass has this grey level after normalisation, however bright the scanner's lamp was."""
_TRANSPARENT = 0.15
_MIN_PIXELS = 100
_MIN_DEGREES = 2.0


def estimate(pixels: Pixels, white: float | None = None) -> StainProfile:
    """The stains are the extreme directions, in the plane that the optical densities of the pixels lie closest to."""
    colours = np.ascontiguousarray(pixels.reshape(-1, 3).T)
    white = white or max(float(np.percentile(colours.sum(axis=0, dtype=np.uint16), 99)) / 3, 1.0)
    density = np.log(white / np.arange(1, 257))[colours]
    dense = density[:, density.min(axis=0) >= _TRANSPARENT]
    if dense.shape[1] < _MIN_PIXELS:
        raise Refusal(Reason.NOT_HE, "The tissue is too faint for its stains to be measured.")
    plane = np.linalg.eigh(np.cov(dense))[1][:, 1:]
    # Angles are taken from the mean direction, so that they cannot wrap around.
    points = np.array([1, 1j]) @ plane.T @ dense
    centre = points.mean()
    angles = np.percentile(np.angle(points / centre), [1, 99]) + np.angle(centre)
    if np.degrees(angles[1] - angles[0]) < _MIN_DEGREES:
        raise Refusal(Reason.NOT_HE, "The tissue has a single colour, where H&E has two.")
    eosin, haematoxylin = sorted((plane @ [np.cos(angles), np.sin(angles)]).T.tolist())  # eosin passes more red
    strength = np.percentile(np.linalg.pinv(np.transpose([haematoxylin, eosin])) @ density, 99, axis=1)
    if strength.min() <= 0:
        raise Refusal(Reason.NOT_HE, "The tissue is too faint for its stains to be measured.")
    return StainProfile(haematoxylin=haematoxylin, eosin=eosin, strength=strength.tolist(), white=white)


@dataclass(frozen=True)
class Normaliser:
    """Takes a slide's colours to a reference's. In logarithms of light this is one affine map."""

    matrix: NDArray[np.float64]
    offset: NDArray[np.float64]

    @classmethod
    def between(cls, source: StainProfile, reference: StainProfile) -> "Normaliser":
        def scaled(profile: StainProfile) -> NDArray[np.float64]:
            return np.asarray(np.transpose([profile.haematoxylin, profile.eosin]) * profile.strength)

        matrix = scaled(reference) @ np.linalg.pinv(scaled(source))
        return cls(matrix, np.log(WHITE) - matrix.sum(axis=1) * np.log(source.white))

    def __call__(self, tiles: "Tensor") -> "Tensor":
        """From uint8 to uint8 with the colour last, on whichever hardware the tiles are."""
        together = math.gcd(tiles.shape[-2], 8)  # a product with only three columns would leave the vector units idle
        light = tiles.float().add_(1).log_().view(-1, 3 * together)
        both = np.vstack([np.kron(np.eye(together), self.matrix.T), np.tile(self.offset, together)])
        affine = light.new_tensor(both, device="cpu").to(light.device, non_blocking=True)
        mapped = affine[-1].addmm(light, affine[:-1])
        return mapped.exp_().clamp_(max=255).byte().view(tiles.shape)
