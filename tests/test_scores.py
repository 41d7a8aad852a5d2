from functools import partial

import numpy as np
import pytest

from sidelobe.errors import InputError
from sidelobe.scores import pce, peak, psr, psr_map

SCORES = [psr, partial(psr, method="window"), pce, peak]


def counted_psr(plane, row, column, window=21, mask=5):
    def around(side):
        steps = range(-(side // 2), side // 2 + 1)
        return {((row + r) % plane.shape[0], (column + c) % plane.shape[1]) for r in steps for c in steps}

    sidelobes = [plane[place] for place in around(window) - around(mask)]
    return (plane[row, column] - np.mean(sidelobes)) / np.std(sidelobes)


@pytest.mark.parametrize("shape", [(40, 33), (21, 22), (8, 30), (9, 10)])
@pytest.mark.parametrize("place", [(0, 0), (4, 5), (-1, -2)])
@pytest.mark.parametrize("sizes", [{}, {"window": 7, "mask": 1}])
def test_masked_psr_and_its_map_equal_a_plain_count(shape, place, sizes):
    plane = np.random.default_rng(0).normal(size=shape)
    plane[place] = 9
    assert psr(plane, **sizes) == pytest.approx(counted_psr(plane, *place, **sizes))
    everywhere = psr_map(plane, **sizes)
    for pixel in (place, (2, 7)):
        assert everywhere[pixel] == pytest.approx(counted_psr(plane, *pixel, **sizes))


@pytest.mark.parametrize(
    ("row", "column", "value", "expected"), [(20, 24, 9, 22.6931724753), (2, 45, 4, 10.4735980775)]
)
def test_window_psr_equals_the_original_program_under_octave(row, column, value, expected):
    y, x = np.indices((40, 48))
    plane = np.abs(np.sin(0.7 * y + 0.3 * x) * np.cos(0.2 * y - 1.1 * x))
    plane[row, column] = value
    assert psr(plane, method="window") == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("score", SCORES)
def test_a_stack_scores_like_its_planes(score):
    planes = np.random.default_rng(1).normal(size=(2, 3, 25, 30)).astype(np.float32)
    assert type(score(planes[0, 0])) is float
    assert score(planes).dtype == np.float32
    assert score(planes[:0]).shape == (0, 3)
    np.testing.assert_allclose(score(planes), [[score(plane) for plane in row] for row in planes], rtol=1e-5)


@pytest.mark.parametrize("value", [0, 0.1, -7e9])
def test_a_flat_plane_has_no_psr(value):
    flat = np.full((30, 30), value, np.float32)
    for scores in (psr(flat), psr(flat[None]), psr(flat, method="window"), psr_map(flat)):
        np.testing.assert_allclose(scores, 0, atol=1e-6)


@pytest.mark.parametrize("size", [3, 4, 5, 6, 64])
def test_a_perfect_peak_scores_high_but_finite(size):
    plane = np.zeros((size, size))
    assert pce(plane) == 0
    plane[1, 1] = 2
    assert 1e5 < psr(plane) < np.inf
    assert psr_map(plane)[1, 1] == pytest.approx(psr(plane))
    assert (pce(plane), peak(plane)) == (1, 2)


@pytest.mark.parametrize("score", SCORES)
def test_nan_in_a_plane_is_never_a_score(score):
    plane = np.eye(40)
    plane[30, 2] = np.nan
    assert np.isnan(score(plane))
    assert np.isnan(score(plane[None])).all()


def test_the_map_finds_a_sharp_peak_beside_a_brighter_hill():
    rows, columns = np.indices((80, 80))
    plane = 30 * np.exp(-((rows - 20) ** 2 + (columns - 20) ** 2) / 200)
    plane += np.random.default_rng(2).normal(size=plane.shape)
    plane[60, 55] = 12
    assert plane.max() > 25
    assert np.unravel_index(psr_map(plane).argmax(), plane.shape) == (60, 55)


@pytest.mark.parametrize(
    "options", [{"method": "box"}, {"window": 20}, {"mask": 21}, {"method": "window", "reach": 0}]
)
def test_impossible_settings_are_refused(options):
    with pytest.raises(InputError):
        psr(np.eye(30), **options)
