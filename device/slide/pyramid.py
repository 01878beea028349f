"""What every slide format provides."""

from dataclasses import dataclass
from typing import Protocol

from device.types import Pixels, Reason, Refusal

WHITE = 255


class UndecodableError(Exception):
    """Some of the pixels asked for are damaged. The rest of the slide may be sound."""


def unreadable(error: Exception) -> Refusal:
    cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return Refusal(Reason.UNREADABLE, f"The file cannot be read: {cause.rstrip('.')}.")


@dataclass(frozen=True)
class Level:
    """One image of the pyramid."""

    index: int
    width: int
    height: int
    downsample: float
    """Level-0 pixels in each of its own."""


class Pyramid(Protocol):
    """The images in an open file, which several threads may read at once."""

    levels: list[Level]
    mpp: tuple[float, float] | None
    """Across and down, as the file declares them."""
    profile: bytes | None
    """An ICC profile."""
    in_memory: bool
    """All of it was decoded on opening."""

    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        """A rectangle in the level's own pixels. What is transparent, absent or outside the slide is white."""

    def close(self) -> None: ...
