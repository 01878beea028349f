"""Decodes a stored JPEG tile in the colours that it was written in, which its container often misstates."""

from collections.abc import Iterator

import numpy as np
import simplejpeg  # type: ignore[import-untyped]

from device.types import Pixels

_START = b"\xff\xd8"
_FRAMES, _SCAN, _APPLICATION = (0xC0, 0xC1, 0xC2), 0xDA, range(0xE0, 0xF0)
_ADOBE = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"
"""With one more byte, this tells the decoder whether the colours are YCbCr."""


def decode_jpeg(content: bytes, slot: Pixels, *, declared_ycbcr: bool, tables: bytes | None = None) -> Pixels:
    """RGB pixels, in the memory of `slot`. `tables` are those that a TIFF file's tiles share."""
    parts = list(_parts(tables[:-2] + content[2:] if tables else content))
    stream = b"".join(part for part in parts if part[1] not in _APPLICATION)
    header = _START + _ADOBE + bytes([_is_ycbcr(parts, declared_ycbcr)])
    # Strictly, because libjpeg only warns about most damage, and fills in grey.
    return np.asarray(simplejpeg.decode_jpeg(header + stream, buffer=slot, strict=True))


def _is_ycbcr(parts: list[bytes], declared: bool) -> bool:
    """By the strongest evidence. A JFIF marker is none, since some writers put one before RGB."""
    frame = next(part for part in parts if part[1] in _FRAMES)
    names, sampling = frame[10::3], frame[11::3]
    if len(set(sampling)) > 1:  # only chroma is ever subsampled
        return True
    if names == b"RGB":
        return False
    return next((part[15] != 0 for part in parts if part.startswith(_ADOBE[:9])), declared)


def _parts(jpeg: bytes) -> Iterator[bytes]:
    """Each marker with its content. The last one runs from the first scan to the end."""
    start = len(_START)
    while jpeg[start] == 0xFF and jpeg[start + 1] != _SCAN:
        if jpeg[start + 1] == 0xFF:  # padding
            start += 1
            continue
        stop = start + 2 + int.from_bytes(jpeg[start + 2 : start + 4])
        yield jpeg[start:stop]
        start = stop
    yield jpeg[start:]
