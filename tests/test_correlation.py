import numpy as np
import pytest
from scipy.signal import correlate2d

from sidelobe.correlation import correlate, find_peak, normalize
from sidelobe.errors import ImageError, InputError

SHAPES = [(16, 16), (15, 15), (12, 21), (13, 10)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("shift", [(0, 0), (3, -2), (-4, 1)])
def test_a_planted_shift_is_recovered(shape, padded, shift):
    image = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    plane = correlate(np.roll(image, shift, (0, 1)), image, padded=padded)
    assert plane.dtype == np.float32
    assert tuple(find_peak(plane).offset) == shift


@pytest.mark.parametrize("shape", SHAPES)
def test_planes_equal_direct_sums(shape):
    probe, template = np.random.default_rng(1).normal(size=(2, *shape))
    padded = correlate(probe, template, padded=True)
    np.testing.assert_allclose(padded[1:, 1:], correlate2d(probe, template), atol=1e-10)
    for (row, column), value in np.ndenumerate(correlate(probe, template)):
        moved = np.roll(template, (row - shape[0] // 2, column - shape[1] // 2), (0, 1))
        assert value == pytest.approx((probe * moved).sum())


def test_leading_axes_broadcast():
    images = np.random.default_rng(2).normal(size=(3, 9, 8))
    planes = correlate(images[:, None], images)
    np.testing.assert_allclose(planes[2, 1], correlate(images[2], images[1]))
    values, offsets = find_peak(planes)
    assert offsets.shape == (3, 3, 2)
    np.testing.assert_allclose(values.diagonal(), (images**2).sum(axis=(1, 2)))


def test_a_small_template_is_found_in_a_scene_only_when_padded():
    scene = np.random.default_rng(3).normal(size=(30, 40))
    assert tuple(find_peak(correlate(scene, scene[20:28, 29:39], padded=True)).offset) == (20, 29)
    with pytest.raises(InputError, match="equal sizes"):
        correlate(scene, scene[:8, :8])


@pytest.mark.parametrize("value", [0, 0.1, 65535, np.nan, np.inf])
def test_images_without_content_cannot_be_normalised(value):
    with pytest.raises(ImageError):
        normalize(np.full((30, 70), value, np.float32))
