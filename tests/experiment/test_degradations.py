import numpy as np
import pytest

from sidelobe.errors import ConfigError
from sidelobe.experiment.degradations import DEGRADATIONS
from sidelobe.features.resample import blur

IMAGE = (128 + 150 * blur(np.random.default_rng(0).normal(size=(120, 100)), 2)).astype(np.float32)
IMAGE.flags.writeable = False


def degrade(name, level, image=IMAGE, seed=1):
    return DEGRADATIONS[name](image, level, np.random.default_rng(seed))


@pytest.mark.parametrize("name", DEGRADATIONS)
def test_levels_run_from_clean_to_severe_and_repeat(name):
    levels = DEGRADATIONS[name].levels
    np.testing.assert_array_equal(degrade(name, DEGRADATIONS[name].clean), IMAGE)
    results = [degrade(name, level) for level in levels]
    for result in results:
        assert (result.shape, result.dtype) == (IMAGE.shape, np.float32)
        assert result.min() >= 0
    assert 0 < np.std(results[0] - IMAGE) < np.std(results[-1] - IMAGE)
    np.testing.assert_array_equal(results[-1], degrade(name, levels[-1]))
    np.testing.assert_allclose(degrade(name, levels[0], IMAGE / 256) * 256, results[0], atol=1e-3)
    with pytest.raises(ConfigError, match="outside"):
        degrade(name, -1000)


@pytest.mark.parametrize("snr", [30, 0, -15])
def test_noise_has_its_stated_snr(snr):
    assert 10 * np.log10(IMAGE.var() / np.var(degrade("noise", snr) - IMAGE)) == pytest.approx(snr, abs=0.2)


def test_occlusion_and_light_have_their_stated_amounts():
    assert np.mean(degrade("occlusion", 30) != IMAGE) == pytest.approx(0.3, abs=0.01)
    gain = degrade("light", 3) / IMAGE
    assert (gain.min(), gain.max()) == pytest.approx((1 / 8, 1))


@pytest.mark.parametrize("seed", range(4))
def test_warps_move_a_spot_by_their_stated_amounts(seed):
    spot = np.zeros((101, 121), np.float32)
    spot[50, 90] = 1  # 30 pixels right of the centre
    rows, columns = np.indices(spot.shape)

    def moved(name):
        return np.average(columns - 60 + 1j * (rows - 50), weights=degrade(name, 20, blur(spot, 2), seed))

    assert abs(moved("shift") - 30) == pytest.approx(20.2, abs=0.05)
    assert abs(np.angle(moved("rotation"), deg=True)) == pytest.approx(20, abs=0.1)
    assert abs(np.log(moved("scale") / 30)) == pytest.approx(np.log(1.2), abs=0.005)
