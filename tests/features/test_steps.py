import itertools

import msgspec
import numpy as np
import pytest
from scipy import signal
from skimage.exposure import equalize_hist

from sidelobe.errors import ImageError
from sidelobe.features.resample import blur
from sidelobe.features.steps import (
    Crop,
    Equalize,
    Gamma,
    Log,
    Normalize,
    Resize,
    Step,
    TanTriggs,
    Wiener,
    Window,
)
from sidelobe.stages import named_stages

NAMES = ["crop", "resize", "log", "gamma", "equalize", "clahe", "wiener", "tan_triggs", "window", "normalize"]
STEPS = [named_stages(Step)[name]() for name in NAMES]
every_step = pytest.mark.parametrize("step", STEPS, ids=NAMES)

IMAGE = np.rint(128 + 100 * blur(np.random.default_rng(0).normal(size=(45, 38)), 1.5)).astype(np.float32)
IMAGE.flags.writeable = False


def likeness(one, other):
    return np.vdot(Normalize()(one), Normalize()(other))


@every_step
@pytest.mark.parametrize("gain", [1 / 255, 257])
def test_gain_does_not_matter(step, gain):
    assert likeness(step(IMAGE), step(IMAGE * gain)) > 0.9999


@every_step
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_precision_is_kept(step, dtype):
    assert step(IMAGE.astype(dtype)).dtype == dtype


@every_step
def test_settings_survive_serialising(step):
    assert msgspec.json.decode(msgspec.json.encode(step), type=type(step)) == step


def test_any_order_keeps_the_content():
    for first, second in itertools.product(STEPS, repeat=2):
        assert likeness(Resize()(second(first(IMAGE))), Resize()(IMAGE)) > 0.2, (first, second)


@every_step
@pytest.mark.parametrize("value", [0, 0.3, 200, np.nan])
def test_no_step_makes_a_pattern_of_a_blank_image(step, value):
    with pytest.raises(ImageError):
        Normalize()(step(Resize(size=(50, 41))(np.full((112, 92), value, np.float32))))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (Resize, {"size": [0, 64]}),
        (Gamma, {"gamma": 0}),
        (Crop, {"left": 0.6, "right": 0.4}),
        (TanTriggs, {"inner_sigma": 2}),
    ],
)
def test_impossible_settings_are_refused(kind, settings):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(settings, kind)


def test_crop_and_resize_take_rows_first():
    np.testing.assert_array_equal(Crop(top=0.2, right=0.5)(IMAGE), IMAGE[9:, :19])
    assert Resize(size=(15, 76))(IMAGE).shape == (15, 76)
    assert Resize(size=(15, 76)).pixel_span(IMAGE.shape) == (3, 0.5)
    assert Crop(top=0.2).pixel_span(IMAGE.shape) == (1, 1)


def test_steps_equal_their_references():
    image = IMAGE.astype(np.float64)
    assert likeness(Log(offset=0.1)(image), np.log(image + 0.1 * image.mean())) == pytest.approx(1)
    assert likeness(Gamma()(image), np.sqrt(image)) == pytest.approx(1)
    np.testing.assert_allclose(Equalize()(image), equalize_hist(image.astype(np.uint8)))
    noise = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1, "edge"), (3, 3)).var(axis=(2, 3)).mean()
    np.testing.assert_allclose(Wiener()(image)[1:-1, 1:-1], signal.wiener(image, 3, noise)[1:-1, 1:-1])
    hann = np.outer(*(np.hanning(2 * size + 1)[1::2] for size in image.shape))
    np.testing.assert_allclose(Window()(image), (image - image.mean()) * hann, atol=1e-4)
    np.testing.assert_allclose(Normalize()(image), (image - image.mean()) / image.std() / image.size**0.5)


def test_tan_triggs_removes_uneven_light():
    shaded = IMAGE * np.geomspace(0.2, 1, IMAGE.shape[1], dtype=np.float32)
    assert likeness(IMAGE, shaded) < 0.5
    assert likeness(TanTriggs()(IMAGE), TanTriggs()(shaded)) > 0.85
