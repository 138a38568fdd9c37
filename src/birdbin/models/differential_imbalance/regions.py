"""The test of each gene or peak for a change in any individual, in either direction."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from birdbin.models.differential_imbalance.background import AdjustedCounts
from birdbin.models.differential_imbalance.paired_fit import PairedDesign
from birdbin.models.differential_imbalance.testing import estimate_changes
from birdbin.models.haplotype_blocks import HaplotypeBlocks
from birdbin.numerics.arrays import Floats, Ints


class RegionChanges(NamedTuple):
    """The tested `regions`. `effect` and `margin` are those of the most significant haplotype block."""

    regions: Ints
    effect: Floats
    margin: Floats
    p_value: Floats


def estimate_region_changes(
    counts: AdjustedCounts, blocks: HaplotypeBlocks, design: PairedDesign
) -> RegionChanges:
    """Test one individual's haplotype blocks, and combine those of a region by Simes's (1986) rule.

    The rule holds under the positive dependence between blocks of one transcript.
    """
    alt, ref, starts = counts.alt[blocks.site], counts.ref[blocks.site], np.flatnonzero(blocks.starts_block)
    is_flipped = blocks.is_flipped[:, None]
    first, second = (
        np.add.reduceat(np.where(is_flipped, *pair), starts) for pair in ((ref, alt), (alt, ref))
    )
    changes = estimate_changes(first, second, design)
    tested = np.flatnonzero(np.isfinite(changes.p_value))
    tested = tested[np.lexsort((changes.p_value[tested], blocks.region[starts][tested]))]
    regions, leads, sizes = np.unique(blocks.region[starts][tested], return_index=True, return_counts=True)
    ranks = np.arange(len(tested)) - np.repeat(leads, sizes) + 1
    p_values = np.minimum.reduceat(changes.p_value[tested] * np.repeat(sizes, sizes) / ranks, leads)
    return RegionChanges(regions, changes.effect[tested[leads]], changes.margin[tested[leads]], p_values)


def combine_individuals(individuals: Sequence[RegionChanges]) -> tuple[RegionChanges, Ints]:
    """Return Fisher's combined p-values with the most significant estimates, and the individuals' count."""
    stacked = RegionChanges(*map(np.concatenate, zip(*individuals, strict=True)))
    order = np.lexsort((stacked.p_value, stacked.regions))
    regions, starts, sizes = np.unique(stacked.regions[order], return_index=True, return_counts=True)
    statistics = -2 * np.add.reduceat(np.log(np.maximum(stacked.p_value[order], 1e-300)), starts)
    leads = order[starts]
    return RegionChanges(
        regions, stacked.effect[leads], stacked.margin[leads], chdtrc(2 * sizes, statistics)
    ), sizes
