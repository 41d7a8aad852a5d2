import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from sidelobe.features.resample import blur, blur_matrix, resize

IMAGE = np.random.default_rng(0).random((112, 92), np.float32)


@pytest.mark.parametrize("size", [(64, 64), (7, 150), (300, 33), (112, 1)])
def test_resize_equals_pillow(size):
    resized = resize(IMAGE, size)
    assert resized.dtype == np.float32
    expected = Image.fromarray(IMAGE).resize(size[::-1], Image.Resampling.BILINEAR)
    np.testing.assert_allclose(resized, expected, atol=1e-5)


@pytest.mark.parametrize("sigma", [0, 0.5, 2, 40])
def test_blur_equals_scipy_and_its_matrices(sigma):
    inside = gaussian_filter(np.ones_like(IMAGE), sigma, mode="constant")
    blurred = blur(IMAGE, sigma)
    np.testing.assert_allclose(blurred, gaussian_filter(IMAGE, sigma, mode="constant") / inside, atol=1e-5)
    np.testing.assert_allclose(blurred, blur_matrix(112, sigma) @ IMAGE @ blur_matrix(92, sigma).T, atol=1e-5)


def test_stacks_and_double_precision_are_kept():
    resized = resize(np.stack([IMAGE, 2 * IMAGE], dtype=np.float64), (40, 50))
    assert resized.dtype == np.float64
    np.testing.assert_allclose(resized[1], 2 * resize(IMAGE, (40, 50)), atol=1e-5)


def test_twelve_megapixels_of_fine_stripes_turn_grey():
    stripes = np.zeros((3000, 4000), np.float32)
    stripes[:, ::2] = 1
    np.testing.assert_allclose(resize(stripes, (64, 64)), 0.5, atol=0.01)
