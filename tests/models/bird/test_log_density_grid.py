import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.models.bird.likelihood import compute_concentration_log_likelihood, tabulate_frequency_likelihood
from birdbin.models.bird.log_density_grid import LogDensityGrid, convolve_difference
from birdbin.models.bird.posterior import integrate_posterior

widths = st.floats(-4, 0.3).map(lambda exponent: 10**exponent)


def tabulate_normal(mean, sd):
    return LogDensityGrid.from_function(lambda t: -(((t - mean) / sd) ** 2) / 2, mean, sd)


@given(widths, widths)
def test_the_difference_of_normals_is_normal_far_into_its_tails(first, second):
    sd = np.hypot(first, second)
    actual = integrate_posterior(
        convolve_difference(tabulate_normal(1, first), tabulate_normal(-2, second)),
        cuts=[3 - 6 * sd, 3 + 2 * sd],
    )
    assert (actual.low[0], actual.median[0], actual.mean[0]) == pytest.approx(
        (3 - 1.96 * sd, 3, 3), abs=sd / 100
    )
    assert actual.sd[0] == pytest.approx(sd, rel=0.01)
    assert actual.masses[0, 0] == pytest.approx(stats.norm.sf(6), rel=0.05)
    assert actual.masses[0, 2] == pytest.approx(stats.norm.sf(2), rel=0.01)


def test_convolution_preserves_heavy_tails():
    def tabulate_cauchy(width):
        return LogDensityGrid.from_function(lambda t: -np.log1p((t / width) ** 2), 0, width / 2)

    points = np.array([0, 0.002, 0.02, 0.5, 2])
    actual = convolve_difference(tabulate_cauchy(0.001), tabulate_cauchy(0.01)).evaluate(points)[0]
    assert actual - actual[0] == pytest.approx(-np.log1p((points / 0.011) ** 2), abs=0.01)


def test_a_normal_prior_shrinks_by_its_precision():
    actual = integrate_posterior(tabulate_normal(1, 0.2), tabulate_normal(0, 0.1))
    assert (actual.median[0], actual.sd[0]) == pytest.approx((0.2, 125**-0.5), rel=0.01)


def test_shift_and_rescale():
    actual = integrate_posterior(tabulate_normal(1, 0.1).shift(2.0).rescale(3.0))
    assert (actual.median[0], actual.sd[0]) == pytest.approx((3, 0.3), rel=0.005)


@pytest.mark.parametrize("alt", [[30, 12, 55], [0, 1, 0], [0.4, 1.5, 20.25]])
def test_the_mean_centred_likelihood_matches_scipy(alt):
    ref, c = np.array([200, 150, 240]), np.geomspace(3, 3000, 12)
    reads = AlleleCountMatrix(ref[None], np.array([alt]), ("a", "b", "c"))
    y = np.linspace(-30, 10, 4001)
    a, b = special.expit(y)[:, None, None] * c[:, None], special.expit(-y)[:, None, None] * c[:, None]
    surface = (special.betaln(alt + a, ref + b) - special.betaln(a, b)).sum(axis=2)
    surface += (special.log_expit(y) + special.log_expit(-y))[:, None] / 2

    expected = special.logsumexp(surface, axis=1)
    error = (tabulate_frequency_likelihood(reads, np.log(c), np.zeros(12)).evaluate(y)[0] - expected)[
        expected > expected.max() - 12
    ]
    assert np.ptp(error) < 0.03
    marginal_error = compute_concentration_log_likelihood(reads, np.log(c))[0] - special.logsumexp(
        surface, axis=0
    )
    assert np.ptp(marginal_error) < 0.2
