"""Null allele fractions from the input: a fraction or counts in genomic DNA, or a dosage."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from birdbin.data.sites import SiteCounts
from birdbin.models.npbin.adaptive.likelihood import SiteRows
from birdbin.models.npbin.hyperparameters import BackgroundSource
from birdbin.models.npbin.quadrature import MAX_READS
from birdbin.numerics.arrays import Bools, Floats, sum_rows

_MIN_FRACTION = 0.005  # genomic fractions are clipped to this distance from 0 and 1
_SKEW_STEPS = 128  # per unit of log odds, so that sites with nearly equal backgrounds are computed once


class InputSites(NamedTuple):
    """The pooled counts of each site, with the input's background where it is `known`, and 0 elsewhere."""

    rows: SiteRows
    known: Bools
    copy_ratio: Floats  # where the background is a dosage; 1 elsewhere
    source: BackgroundSource


def build_input_sites(counts: SiteCounts) -> InputSites:
    """Take each site's background from genomic DNA, which has a direction, or else from its dosage."""
    alt, ref = (sum_rows(each).astype(np.float64) for each in (counts.reads.alt, counts.reads.ref))
    scale = np.minimum(1, MAX_READS / (alt + ref))
    alt, ref, zeros = np.rint(alt * scale), np.rint(ref * scale), np.zeros(len(counts))
    if counts.expected is None and counts.dosage is None:
        return InputSites(SiteRows(alt, ref, zeros, zeros, zeros), zeros > 0, zeros + 1, "even")

    expected, dosage, reads = (
        zeros + np.nan if values is None else values
        for values in (counts.expected, counts.dosage, counts.genomic_reads)
    )
    directed = np.isfinite(expected)
    # Under Jeffreys' prior, n genomic reads leave a Beta of concentration n + 1.
    counted = directed & (reads > 0)
    expected = np.where(counted, (expected * reads + 0.5) / (reads + 1), expected)
    correlation = np.where(counted, 1 / (reads + 2), 0)
    skew = np.where(
        directed, logit(np.clip(expected, _MIN_FRACTION, 1 - _MIN_FRACTION)), np.abs(np.log(dosage))
    )
    known = np.isfinite(skew)
    high = np.rint(np.where(known, skew, 0) * _SKEW_STEPS) / _SKEW_STEPS
    source: BackgroundSource = "genomic" if directed.any() else "dosage" if known.any() else "even"
    rows = SiteRows(alt, ref, np.where(directed, high, -high), high, correlation)
    return InputSites(rows, known, np.where(known & ~directed, np.exp(skew), 1), source)
