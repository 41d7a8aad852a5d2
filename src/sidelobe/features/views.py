"""A probe's channels turned and zoomed, for the search over rotation and scale."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sidelobe.features.channels import Features

View = tuple[float, float]
"""How a probe may differ from the enrolment: degrees anticlockwise, and a factor of size."""


def view_matrix(view: View) -> NDArray[np.float64]:
    """Takes a (row, column) step in the enrolment to the same step in a probe that differs by `view`."""
    cosine, sine = math.cos(math.radians(view[0])), math.sin(math.radians(view[0]))
    return view[1] * np.array([[cosine, -sine], [sine, cosine]])


def undo_views(channels: NDArray, views: Sequence[View], features: Features) -> Iterator[NDArray]:
    """The (channels, rows, columns) with each view undone about the centre. What comes into view is zero."""
    for view in views:
        if view == (0, 1):
            yield channels
            continue
        from scipy.ndimage import affine_transform

        matrix, centre = view_matrix(view), (np.array(channels.shape[1:]) - 1) / 2
        # Linear interpolation would blur the fine detail away, and so favour the unchanged view.
        moved = [affine_transform(channel, matrix, centre - matrix @ centre, order=3) for channel in channels]
        yield features.turned(np.array(moved), -math.radians(view[0]))
