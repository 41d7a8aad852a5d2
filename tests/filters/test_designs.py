"""Each filter's defining property, against dense algebra on pixels."""

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import minimize

from sidelobe.correlation import normalize
from sidelobe.filters import ASEF, HBCOM, MACE, MACH, MINACE, MMCF, MOSSE, MVSDF, OTSDF, UMACE, UOTSDF

CONSTRAINED = [MACE, OTSDF, MVSDF, MINACE]


@pytest.fixture(params=[(1, 6, 8), (1, 7, 5), (2, 5, 6), (4, 4, 5)], ids=str)
def images(request):
    rng = np.random.default_rng(0)
    drawn = rng.normal(size=request.param) + rng.normal(size=(3, *request.param))
    return np.stack([normalize(image - image.mean(axis=(1, 2), keepdims=True)) for image in drawn])


def pixels(estimator):
    return np.fft.irfft2(estimator.spectrum_, estimator.shape_).ravel()


def shifts(image):
    """The matrix that turns a filter's pixels into this image's plane, zero shift first."""
    return np.array([np.roll(image, (-r, -c), (1, 2)).ravel() for r, c in np.ndindex(image.shape[1:])])


def energy(images):
    """D on pixels. Unit-norm images have a mean power of 1 / channels."""
    return np.mean([shifts(image).T @ shifts(image) for image in images], axis=0) * images.shape[1]


def blend(images, alpha):
    return (1 - alpha) * energy(images) + alpha * np.eye(images[0].size)


def inverse(matrix):
    return np.linalg.pinv(matrix, 1e-12, hermitian=True)


def constrained(images, metric):
    columns = images.reshape(len(images), -1).T
    whitened = inverse(metric) @ columns
    return whitened @ np.linalg.solve(columns.T @ whitened, np.ones(len(images)))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-4 * np.abs(expected).max())


def at_origin(estimator, images):
    rows, columns = estimator.shape_
    return [estimator.correlate(image)[rows // 2, columns // 2] for image in images]


@pytest.mark.parametrize("kind", CONSTRAINED)
def test_enrolment_images_give_one_at_the_origin_and_negatives_zero(kind, images):
    assert at_origin(kind().fit(images), images) == pytest.approx([1, 1, 1])
    assert at_origin(kind().fit(images[:2], images[2:]), images) == pytest.approx([1, 1, 0], abs=1e-9)


@pytest.mark.parametrize("kind", CONSTRAINED)
@pytest.mark.parametrize("difference", [0, 1e-6, 1e-4, 1e-2])
def test_the_constraint_holds_for_near_repeats_in_single_precision(kind, difference):
    image, noise, other = np.random.default_rng(1).random((3, 64, 64), np.float32)
    images = [image, image + difference * noise, other, image]
    assert at_origin(kind().fit(images), images) == pytest.approx([1] * 4, abs=1e-4)


@pytest.mark.parametrize(("estimator", "alpha"), [(MACE(), 0), (OTSDF(alpha=0.3), 0.3), (MVSDF(), 1)])
def test_constrained_filters_equal_a_dense_solve(estimator, alpha, images):
    assert_close(pixels(estimator.fit(images)), constrained(images, blend(images, alpha)))


def test_mace_has_the_least_plane_energy(images):
    best, metric = pixels(MACE().fit(images)), energy(images)
    free = null_space(images.reshape(3, -1))
    rivals = [pixels(kind().fit(images)) for kind in CONSTRAINED[1:]]
    rivals += list(best + 0.01 * np.random.default_rng(2).normal(size=(20, free.shape[1])) @ free.T)
    assert best @ metric @ best < min(rival @ metric @ rival for rival in rivals)


def test_otsdf_trades_energy_for_noise_between_mace_and_mvsdf(images):
    path = [pixels(OTSDF(alpha=alpha).fit(images)) for alpha in (0, 0.1, 0.5, 1)]
    assert_close(path[0], pixels(MACE().fit(images)))
    assert_close(path[-1], pixels(MVSDF().fit(images)))
    assert (np.diff([h @ energy(images) @ h for h in path]) > 0).all()
    assert (np.diff([h @ h for h in path]) < 0).all()


def test_minace_minimises_under_the_envelope(images):
    envelope = np.maximum((np.abs(np.fft.fft2(images)) ** 2).sum(axis=1).max(axis=0), 0.8)
    root = shifts(np.fft.ifft2(np.sqrt(envelope)).real[None])
    metric = np.kron(np.eye(images.shape[1]), root.T @ root)
    assert_close(pixels(MINACE(noise=0.8).fit(images)), constrained(images, metric))


@pytest.mark.parametrize(
    ("estimator", "alpha", "similarity"),
    [(UMACE(), 0, 0), (UOTSDF(alpha=0.3), 0.3, 0), (MACH(alpha=0.3, similarity=2), 0.3, 2)],
)
def test_unconstrained_filters_equal_a_dense_solve(estimator, alpha, similarity, images):
    mean = images.mean(axis=0)
    expected = inverse(blend(images, alpha) + similarity * energy(images - mean)) @ mean.ravel()
    assert_close(pixels(estimator.fit(images)), expected / (expected @ mean.ravel()))


def ridge(images, sigma, noise):
    down, right = (np.minimum(np.arange(size), size - np.arange(size)) for size in images.shape[2:])
    target = np.exp(-(down[:, None] ** 2 + right**2) / (2 * sigma**2)).ravel()
    wanted = shifts(images.mean(axis=0)).T @ target * images.shape[1]
    return np.linalg.solve(energy(images) + noise * np.eye(images[0].size), wanted)


def test_mosse_is_ridge_regression_on_a_gaussian(images):
    assert_close(pixels(MOSSE(sigma=1.5, noise=0.2).fit(images)), ridge(images, 1.5, 0.2))


def test_asef_is_the_mean_of_each_image_s_own_filter(images):
    expected = np.mean([ridge(image[None], 1.5, 0.2) for image in images], axis=0)
    assert_close(pixels(ASEF(sigma=1.5, noise=0.2).fit(images)), expected)


def test_hbcom_is_the_sign_of_a_weighted_sum(images):
    weights = [((shifts(image) @ images[0].ravel()) ** 2).max() ** -0.8 for image in images]
    composite = np.fft.rfft2(np.tensordot(weights, images, 1)).real
    spectrum, filled = HBCOM().fit(images).spectrum_, np.abs(composite) > 1e-9
    np.testing.assert_array_equal(spectrum[filled], np.sign(composite[filled]))


def test_mmcf_has_the_widest_margin(images):
    metric, rows, signs = blend(images, 0.3), images.reshape(3, -1), np.array([1, 1, -1])
    widest = minimize(
        lambda v: v[:-1] @ metric @ v[:-1],
        np.zeros(rows.shape[1] + 1),
        jac=lambda v: np.append(2 * metric @ v[:-1], 0),
        constraints={"type": "ineq", "fun": lambda v: signs * (rows @ v[:-1] + v[-1]) - 1},
        tol=1e-13,
    ).x[:-1]
    assert_close(pixels(MMCF(alpha=0.3).fit(images[:2], images[2:])), widest / (rows[:2] @ widest).mean())
