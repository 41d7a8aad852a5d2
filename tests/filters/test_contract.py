"""What holds for every filter."""

import subprocess
import sys

import msgspec
import numpy as np
import pytest
from sklearn.base import clone

from sidelobe import filters
from sidelobe.correlation import find_peak, normalize
from sidelobe.errors import ConfigError, ImageError, InputError
from sidelobe.filters import OTSDF, Filter
from sidelobe.scores import psr
from sidelobe.stages import named_stages

NAMES = [name.lower() for name in filters.__all__ if name != "Filter"]


@pytest.fixture(params=NAMES)
def estimator(request):
    return named_stages(Filter)[request.param]()


def person(seed, count, shape=(32, 32)):
    rng = np.random.default_rng(seed)
    return (100 + 20 * rng.normal(size=shape) + 4 * rng.normal(size=(count, *shape))).astype(np.float32)


@pytest.mark.parametrize("shape", [(32, 32), (31, 37), (3, 29, 30)])
@pytest.mark.parametrize("count", [1, 5])
def test_the_owner_is_found_at_a_planted_shift_and_a_stranger_is_not(estimator, shape, count):
    probe, *images = person(0, count + 1, shape)
    plane = estimator.fit(images).correlate(np.roll(probe, (5, -3), (-2, -1)))
    assert (plane.shape, plane.dtype) == (shape[-2:], np.float32)
    assert tuple(find_peak(plane).offset) == (5, -3)
    assert psr(plane) > 1.5 * psr(estimator.correlate(person(1, 1, shape)[0]))


@pytest.mark.parametrize("channels", [1, 4])
def test_design_is_stateless_and_agrees_in_both_precisions(estimator, channels):
    images = np.stack([normalize(image) for image in person(0, 2, (channels, 12, 15))])
    spectra = np.fft.rfft2(images)
    spectra.flags.writeable = False
    single, double = estimator.design(spectra, (12, 15)), estimator.design(spectra.astype(complex), (12, 15))
    assert (single.shape, single.dtype, double.dtype) == ((channels, 12, 8), np.complex64, np.complex128)
    np.testing.assert_allclose(single, double, atol=1e-4 * np.abs(double).max())
    assert not vars(estimator)


@pytest.mark.parametrize("difference", [0, 1e-5, 1e-3, 0.1])
def test_repeated_images_do_no_harm(estimator, difference):
    probe, image, other = person(0, 3)
    plane = estimator.fit([image, image + difference * (other - 100), image]).correlate(probe)
    assert psr(plane) > 0.7 * psr(estimator.fit([image]).correlate(probe))


def test_the_flag_says_whether_negatives_count(estimator):
    images = person(0, 3)
    lookalikes = images[0] + person(1, 2)
    without = estimator.fit(images).correlate(lookalikes[0])[16, 16]
    with_negatives = estimator.fit(images, lookalikes).correlate(lookalikes[0])[16, 16]
    assert with_negatives < 0.8 * without if estimator.uses_negatives else with_negatives == without


def test_what_is_learnt_is_not_compared_serialised_or_cloned(estimator):
    fresh = clone(estimator.fit(person(0, 2)))
    assert fresh == estimator
    assert msgspec.json.encode(fresh) == msgspec.json.encode(estimator)
    with pytest.raises(InputError, match="not fitted"):
        fresh.correlate(person(0, 1)[0])


def test_unusable_images_are_refused(estimator):
    with pytest.raises(ImageError, match="flat"):
        estimator.fit(np.ones((2, 8, 8)))
    with pytest.raises(ImageError, match="blank"):
        estimator.design(np.zeros((2, 1, 8, 5), complex), (8, 8))
    for images in ([], np.eye(8), [np.eye(8), np.eye(9)]):
        with pytest.raises(InputError):
            estimator.fit(images)
    with pytest.raises(InputError, match="expected"):
        estimator.fit([np.eye(8)]).correlate(np.eye(8, 9))


def test_settings_are_stored_as_given_and_checked_by_fit():
    assert OTSDF().set_params(alpha=np.float32(0.5)).fit(person(0, 1)).get_params() == {"alpha": 0.5}
    with pytest.raises(ConfigError, match="alhpa"):
        OTSDF().set_params(alhpa=0.5)
    with pytest.raises(ConfigError, match="alpha"):
        OTSDF(alpha=2).fit(person(0, 1))


def test_importing_loads_no_heavy_library():
    code = "import sys, sidelobe.filters, sidelobe.scores, sidelobe.features.steps; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"scipy", "sklearn", "skimage"} & set(loaded.split())
