"""The variance of the null majority of z-scores: the scale of Efron's (2004) empirical null.

The z-scores are a mixture of a null N(0, k²) and of effects of at least `Tuning.MIN_EFFECT_Z_SCORE` times k.
Smaller effects are not identifiable from a wider null, so they count towards k, which is conservative.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import beta, ndtri, softmax

from birdbin.models.bird.empirical_bayes.prior import compute_null_pseudo_count
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from birdbin.numerics.arrays import Bools, Floats, Ints
from birdbin.numerics.mixture import COARSE_TOLERANCE, fit_mixture_weights

MEDIAN_CHI_SQUARE = float(ndtri(0.75) ** 2)

_GRID_SIZE = 16
_SCALE_GRID = np.geomspace(0.4, 1.2, 9)  # squared scales of a t null, for z-scores with variance near 1
_BIN_WIDTH = 0.04  # in arcsinh(z)
_MAX_Z_SCORE = 1000.0
_EFFECT_RATIO = 1.4  # between consecutive effect sizes


class NullScale(NamedTuple):
    """The log-likelihood of each candidate excess variance k² − 1. The first candidate is 0."""

    excess_grid: Floats
    log_likelihood: Floats

    @property
    def is_inflated(self) -> bool:
        """Whether the null is significantly and materially wider than N(0, 1)."""
        return self.has_excess(Tuning.MIN_NULL_EXCESS, Tuning.MIN_NULL_GAIN)

    def has_excess(self, min_excess: float, min_gain: float) -> bool:
        """Return whether the best excess is at least `min_excess`, and gains `min_gain` over no excess."""
        best = self.log_likelihood.argmax()
        gain = self.log_likelihood[best] - self.log_likelihood[0]
        return bool(self.excess_grid[best] >= min_excess and gain >= min_gain)

    def estimate_excess(self, prior_median: float | None = None) -> float:
        """Return the posterior mean of k² − 1, under a log-t prior at `prior_median`, or a flat one."""
        excess = np.maximum(self.excess_grid, self.excess_grid[1] / 4)
        log_weights = self.log_likelihood + np.log(np.gradient(np.log1p(self.excess_grid)))
        if prior_median:
            log_weights += np.log1p(1 / excess) - 2 * np.log1p(np.log(excess / prior_median) ** 2 / 4)
        return float(softmax(log_weights) @ excess)


class _NullMixture(NamedTuple):
    """Binned z-scores, and the sizes of the effect components."""

    z_scores: Floats
    counts: Ints
    sizes: Floats

    @classmethod
    def from_z_scores(cls, z_scores: Floats) -> Self:
        z_scores = z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
        bins, counts = np.unique(np.rint(np.arcsinh(z_scores) / _BIN_WIDTH), return_counts=True)
        # The sizes do not scale with k, so that aligning them with the true effects cannot favour any k.
        sizes = np.append(0, Tuning.MIN_EFFECT_Z_SCORE * _EFFECT_RATIO ** np.arange(20))
        sizes = sizes[1 : max(np.searchsorted(sizes, np.abs(z_scores).max(initial=0)) + 1, 3)]
        return cls(np.sinh(bins * _BIN_WIDTH), counts, sizes)

    def compute_log_likelihood(self, variance: float, df: float | None = None) -> float:
        """Maximize over the weights. The null has squared scale `variance`, and is normal or t on `df`."""
        null_count = compute_null_pseudo_count(int(self.counts.sum()), Tuning.NULL_PSEUDO_FRACTION)
        pseudo_counts = np.append(null_count, np.full(2 * len(self.sizes), 0.01))
        means = np.maximum(self.sizes, Tuning.MIN_EFFECT_Z_SCORE * np.sqrt(variance))
        means = np.concatenate([[0], means, -means])
        variances = variance + (means / 6) ** 2  # fills the gaps between the means
        densities = np.exp(-((self.z_scores[:, None] - means) ** 2) / variances / 2) / np.sqrt(variances)
        if df:
            kernel = (1 + self.z_scores**2 / (variance * df)) ** (-(df + 1) / 2)
            densities[:, 0] = kernel * np.sqrt(2 * np.pi / (variance * df)) / beta(df / 2, 0.5)
        mixture = fit_mixture_weights(densities, pseudo_counts, self.counts, COARSE_TOLERANCE)
        return float(mixture.log_likelihood + null_count * np.log(mixture.weights[0]))


def compute_tail_gain(z_scores: Floats, df: float, baseline_df: float) -> float:
    """Return the profile log-likelihood of a t null on `df` minus that on `baseline_df`."""
    mixture = _NullMixture.from_z_scores(z_scores)
    candidate, baseline = (
        max(mixture.compute_log_likelihood(scale, item) for scale in _SCALE_GRID)
        for item in (df, baseline_df)
    )
    return candidate - baseline


def estimate_null_scale(z_scores: Floats, is_control: Bools | None = None) -> NullScale:
    """Profile the likelihood of the null's variance. `is_control` is the mask of the known nulls."""
    max_variance = 3 * max(np.median(z_scores**2) / MEDIAN_CHI_SQUARE, 1)
    is_control = np.zeros(len(z_scores), bool) if is_control is None else is_control
    z_scores, control_z_scores = z_scores[~is_control], z_scores[is_control]
    variances = max_variance ** np.linspace(0, 1, _GRID_SIZE) ** 1.5
    mixture = _NullMixture.from_z_scores(z_scores)
    control_df = Tuning.CONTROL_DF

    def compute_log_likelihood(variance: float) -> float:
        library = mixture.compute_log_likelihood(variance)
        controls = -(control_df + 1) / 2 * np.log1p(control_z_scores**2 / (variance * control_df)).sum()
        return float(library + controls - len(control_z_scores) * np.log(variance) / 2)

    return NullScale(variances - 1, np.array([compute_log_likelihood(variance) for variance in variances]))
