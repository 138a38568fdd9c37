"""The exact two-sided binomial test of each site's allele fraction against 0.5."""

import numpy as np
from scipy.special import betainc, betaincinv

from birdbin.data.sites import SiteCounts
from birdbin.models.fits import ImbalanceFit
from birdbin.numerics.fdr import adjust_benjamini_hochberg
from birdbin.numerics.unique_rows import find_unique_pairs
from birdbin.options.imbalance import ImbalanceTest


def fit(counts: SiteCounts, options: ImbalanceTest) -> ImbalanceFit:
    """Test each site, and report its observed fraction with the 95% Clopper–Pearson interval."""
    pairs = find_unique_pairs(counts.reads.alt, counts.reads.total)
    alt, ref = pairs.alt, pairs.total - pairs.alt
    minor, major = np.minimum(alt, ref), np.maximum(alt, ref)
    pair_columns = {
        "fraction": alt / pairs.total,
        "fraction_low": np.where(alt > 0, betaincinv(np.maximum(alt, 1), ref + 1, 0.025), 0.0),
        "fraction_high": np.where(ref > 0, betaincinv(alt + 1, np.maximum(ref, 1), 0.975), 1.0),
        "background": np.full(len(alt), 0.5),
        "p_value": np.where(major - minor > 1, 2 * betainc(major, minor + 1, 0.5), 1.0),
    }
    columns = {name: values[pairs.pair_index] for name, values in pair_columns.items()}
    return ImbalanceFit(columns | {"q_value": adjust_benjamini_hochberg(columns["p_value"])})
