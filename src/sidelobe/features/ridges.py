"""Fingerprint ridges at even contrast, and zero where no finger touched."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sidelobe.correlation import normalize
from sidelobe.errors import ImageError
from sidelobe.features.channels import Area, Features, Grid, grid_of_area
from sidelobe.features.resample import blur, resize

_DIRECTIONS = 12
_LEAST_FOREGROUND = 0.02


@lru_cache(maxsize=4)
def _directional_bands(grid: Grid) -> NDArray[np.float32]:
    """Half spectra that pass ridges of one direction each, from about 2.3 to 6 cells apart."""
    down, across = np.fft.fftfreq(grid[0])[:, None], np.fft.rfftfreq(grid[1])
    turns = np.arctan2(down, across) - np.arange(_DIRECTIONS)[:, None, None] * np.pi / _DIRECTIONS
    spacing = (np.hypot(down, across) - 0.3) / 0.12
    return np.exp(-0.5 * ((np.sin(turns) / 0.3) ** 2 + spacing**2)).astype(np.float32)


def _evened(ridges: NDArray) -> NDArray:
    contrast = np.sqrt(blur(np.square(ridges), 2.2))
    return ridges / (contrast + 0.05 * contrast.mean())


def _foreground(detail: NDArray) -> NDArray:
    """1 on the finger and 0 off it. A sensor's edge or scratch is too thin to count."""
    from scipy.ndimage import grey_opening

    contrast = np.sqrt(blur(np.square(detail), 2.2))
    inside = np.clip((contrast / (np.percentile(contrast, 90) + 1e-12) - 0.25) / 0.15, 0, 1)
    return grey_opening(inside, size=15, mode="constant")


class Ridges(Features, kw_only=True):
    """One channel: a band-pass, smoothed along the local ridge direction, under a foreground mask.

    The image is resized to about `area` cells, which should leave 3 to 5 cells from ridge to ridge.
    """

    area: Area = 16_384

    def grid(self, shape: tuple[int, ...]) -> Grid:
        return grid_of_area(shape, self.area)

    def __call__(self, image: NDArray, grid: Grid) -> NDArray:
        image = normalize(resize(image, grid))
        detail = image - blur(image, 1.3)
        mask = _foreground(detail)
        if not mask.mean() >= _LEAST_FOREGROUND:
            raise ImageError("no area of ridges found")
        directional = np.fft.irfft2(np.fft.rfft2(_evened(detail) * mask) * _directional_bands(grid), grid)
        weights = np.square(blur(np.square(directional), 3.3))
        ridges = (weights * directional).sum(axis=0) / (weights.sum(axis=0) + 1e-12)
        ridges = _evened(ridges) * mask
        return (ridges / np.linalg.norm(ridges))[None]
