"""The default imbalance model, and variants that each lack one of its parts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from birdbin.data.sites import SiteCounts
from birdbin.models.npbin.adaptive.constants import DEFAULTS, Hyperparameters, Normal
from birdbin.models.npbin.adaptive.fitting import fit
from birdbin.numerics.arrays import Columns
from birdbin.options.imbalance import ImbalanceTest


class Variant(NamedTuple):
    """Options and constants of the model."""

    options: ImbalanceTest = ImbalanceTest()
    constants: Hyperparameters = DEFAULTS

    def call_sites(self, counts: SiteCounts) -> Columns:
        """Return the fit's columns, and ``call``: +1, −1 or 0."""
        columns = fit(counts, self.options, self.constants).columns
        is_above = counts.reads.alt.sum(1) > columns["background"] * counts.reads.total.sum(1)
        return columns | {"call": np.where(is_above, 1, -1) * (columns["q_value"] <= self.options.fdr)}


def _replace_constants(**values: object) -> Variant:
    return Variant(constants=replace(DEFAULTS, **values))


FULL_MODEL = Variant()
ABLATIONS = {
    "Nothing": FULL_MODEL,
    "Technical overdispersion": Variant(ImbalanceTest(discount_duplicates=False)),
    "Homozygous sites": _replace_constants(log_homozygous_odds=Normal(-30, 0.01)),
    "Taper": _replace_constants(taper=(0, 0.01)),
    "Null pseudo-counts": _replace_constants(null_pseudo_count=0, null_pseudo_fraction=0),
    "Depth shift": _replace_constants(max_depth_shift=1e-6),
    "Copy number": Variant(ImbalanceTest(copy_number="diploid")),
    "Focal gains": _replace_constants(max_focal_gain_rate=0),
}
