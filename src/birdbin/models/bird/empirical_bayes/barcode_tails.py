"""The tails of a single RNA replicate, whose fitted overdispersion includes any barcode error.

The tails of that error resemble true effects, so the overdispersed part of the variance gets Student's t
tails unless the library rejects them, which a small library rarely can. They enter as an inverse gamma factor
in the prior on the variance scale.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, ndtri, stdtrit

from birdbin.models.bird.empirical_bayes.contrasts import Contrast
from birdbin.models.bird.empirical_bayes.dispersion import LOG_SCALE_GRID, CountModel
from birdbin.models.bird.empirical_bayes.null_scale import compute_tail_gain
from birdbin.models.bird.empirical_bayes.tuning import Tuning

_LOG_SCALE_EDGES = (LOG_SCALE_GRID[1:] + LOG_SCALE_GRID[:-1]) / 2
# The variance prior of a single replicate already has the tails of Student's t on this many df.
_BASELINE_DF = 2 / Tuning.LOG_OVERDISPERSION_SD**2


def add_barcode_tails(contrast: Contrast, centre: float) -> Contrast:
    """Return `contrast` with heavier tails in each library that lacks replicates. `centre` is the null's."""
    models = contrast.denominator, contrast.numerator
    fractions = np.array(
        [
            0 if model.dispersion.replicated else 1 - 1 / model.dispersion.variance_inflation_factor
            for model in models
        ]
    )
    variance = max(float(np.median(fractions @ contrast.variances)), 1e-9)
    # A small error is a sum over many barcodes, so it is nearly normal.
    df = Tuning.BARCODE_DF * max(Tuning.HEAVY_TAIL_SD**2 / variance, 1) ** 2
    if df >= _BASELINE_DF:
        return contrast
    effect, variances, _ = contrast.estimates
    if compute_tail_gain((effect - centre) / np.sqrt(variances), df, _BASELINE_DF) < -Tuning.MAX_TAIL_LOSS:
        return contrast
    first, second = (_mix_scales(*pair, df) for pair in zip(models, fractions, strict=True))
    return replace(contrast, denominator=first, numerator=second)


def _mix_scales(model: CountModel, fraction: float, df: float) -> CountModel:
    """Turn `fraction` of the variance into Student's t on `df`, with the same median absolute error."""
    if fraction <= 0:
        return model
    scale = (ndtri(0.75) / stdtrit(df, 0.75)) ** 2
    ratios = np.exp(_LOG_SCALE_EDGES[:, None] - LOG_SCALE_GRID)
    factors = np.maximum(1 + (ratios - 1) / fraction, 1e-9)
    cumulative = chdtrc(df, scale * df / factors) @ model.dispersion.dispersion_prior_weights
    weights = np.maximum(-np.diff(cumulative, prepend=1, append=0), 0)
    return replace(model, dispersion=replace(model.dispersion, dispersion_prior_weights=weights.tolist()))
