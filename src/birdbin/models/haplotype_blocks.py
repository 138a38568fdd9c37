"""The sites of one individual's genes or peaks that share no reads, grouped by known relative phase."""

from typing import NamedTuple

import numpy as np

from birdbin.data.sites import SiteCounts
from birdbin.models.npbin.adaptive.constants import DEFAULTS
from birdbin.models.npbin.adaptive.site_clusters import cluster_sites, get_phases
from birdbin.numerics.arrays import Bools, Ints


class HaplotypeBlocks(NamedTuple):
    """Sites sorted by region and block. An unphased site is a block of its own."""

    region: Ints
    site: Ints
    is_flipped: Bools  # whether the counted allele is on the second haplotype
    starts_block: Bools


def find_haplotype_blocks(counts: SiteCounts, region: Ints, site: Ints) -> HaplotypeBlocks:
    """Keep the deepest site within each fragment length or, without positions, of each region.

    `region` and `site` are pairs of a region's index and a row of `counts`.
    """
    if not len(site):
        return HaplotypeBlocks(region, site, np.zeros(0, bool), np.zeros(0, bool))
    members, zeros = counts.take(site), np.zeros_like(site)
    chromosome = zeros if members.chromosome is None else members.chromosome
    group = np.unique(region * (chromosome.max() + 1) + chromosome, return_inverse=True)[1]
    position = zeros if members.position is None else members.position
    leads = cluster_sites(group, position, members, DEFAULTS.fragment_length)[2]
    haplotype, phase_set = (values[leads] for values in get_phases(members))
    block = np.where(haplotype == 0, -1 - leads, phase_set)
    order = np.lexsort((block, group[leads]))
    leads = leads[order]
    starts_block = (np.diff(group[leads], prepend=-1) != 0) | (np.diff(block[order], prepend=0) != 0)
    return HaplotypeBlocks(region[leads], site[leads], haplotype[order] < 0, starts_block)
