"""Small synthetic slides that pass for H&E."""

import cv2
import numpy as np
import simplejpeg
import tifffile

HAEMATOXYLIN = np.array([0.65, 0.70, 0.29])
EOSIN = np.array([0.16, 0.93, 0.33])
GLASS = 243


def tissue(height=256, width=256, seed=0, nuclei=0.2, stains=(HAEMATOXYLIN, EOSIN)):
    """Dark blobs on fibrous pink, by the Beer-Lambert law. `nuclei` is the share of the area that they cover."""
    rng = np.random.default_rng(seed)

    def noise(sigma):
        field = cv2.GaussianBlur(rng.standard_normal((height, width), np.float32), (0, 0), sigma)
        return field / field.std()

    blobs = noise(2.0)
    haematoxylin = 0.15 + 1.3 * np.clip(3 * (blobs - np.quantile(blobs, 1 - nuclei)), 0, 1)
    eosin = np.clip(0.6 + 0.3 * noise(1.0), 0, None) * np.clip(1.5 - haematoxylin, 0.1, 1)
    density = np.stack([haematoxylin, eosin], axis=-1) @ np.array(stains)
    density[noise(2.0) > 1.7] = 0
    return (GLASS * np.exp(-density)).astype(np.uint8)


def on_glass(pixels, margin):
    return np.pad(pixels, ((margin, margin), (margin, margin), (0, 0)), constant_values=GLASS)


def write_slide(path, pixels=None, mpp=0.5, compression="zlib", tile=128, levels=1, **options):
    """An Aperio-style slide, lossless unless told otherwise, whose levels shrink by 4. `mpp=None` declares none."""
    pixels = tissue() if pixels is None else pixels
    description = "Aperio Image Library (synthetic)\n|AppMag = 20" + (f"|MPP = {mpp}" if mpp else "")
    with tifffile.TiffWriter(path) as file:
        for _ in range(levels):
            file.write(
                pixels,
                tile=(tile, tile),
                compression=compression,
                photometric="rgb",
                metadata=None,
                description=description,
                **options,
            )
            pixels = cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return path


def damage(path, tiles, level=0, spared=0.5):
    """Overwrite the end of some of the file's own tiles, as a bad disk or transfer would."""
    with tifffile.TiffFile(path) as file:
        page = file.pages[level]
        spans = [(page.dataoffsets[tile], page.databytecounts[tile]) for tile in tiles]
    with path.open("r+b") as file:
        for offset, size in spans:
            file.seek(offset + int(size * spared))
            file.write(bytes(size - int(size * spared)))
    return path


def cut(pixels, side=256):
    """Whole tiles, row by row."""
    rows, columns = pixels.shape[0] // side, pixels.shape[1] // side
    grid = pixels[: rows * side, : columns * side].reshape(rows, side, columns, side, 3)
    return grid.swapaxes(1, 2).reshape(-1, side, side, 3).copy()


def compressed(pixels, quality=75):
    return simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, colorsubsampling="420"))


def real_glass(data, side):
    """A square of a real scanner's bare glass, with its noise."""
    tiles = cut(tifffile.imread(data / "slides/CMU-1-Small-Region.svs"))
    bare = tiles[tiles.min(axis=(1, 2, 3)) > 215]
    return np.vstack([np.hstack(row) for row in np.resize(bare, (side // 256, side // 256, 256, 256, 3))])
