"""Clusters of adjacent sites. They share reads and regulation, so each cluster is one observation."""

from typing import NamedTuple

import numpy as np

from birdbin.data.sites import SiteCounts
from birdbin.numerics.arrays import Bools, Floats, Ints
from birdbin.numerics.compiled import compile_kernel


class SiteClusters(NamedTuple):
    """Clusters in genomic order. The first four fields are per cluster, and the others per site."""

    lead: Ints  # the index of the deepest site
    position: Ints
    gap: Floats  # bases from the previous cluster; infinite at the start of a chromosome
    starts_phase_set: Bools
    site_cluster: Ints
    haplotype: Ints  # 0 where the site's phase set is not that of the HMM at its cluster
    site_order: Ints  # the site indices, sorted by cluster

    def get_sites(self, clusters: slice) -> Ints:
        """Return the indices of the sites in `clusters`."""
        start, stop = np.searchsorted(self.site_cluster[self.site_order], [clusters.start, clusters.stop])
        return self.site_order[start:stop]


def find_site_clusters(counts: SiteCounts, length: int) -> SiteClusters | None:
    """Cluster the sites within `length` bases, or return None if they have no positions."""
    if counts.position is None:
        return None
    position = counts.position
    chromosome = np.zeros_like(position) if counts.chromosome is None else counts.chromosome
    order, site_cluster, lead = cluster_sites(chromosome, position, counts, length)
    gap = np.diff(position[lead], prepend=0).astype(np.float64)
    gap[np.diff(chromosome[lead], prepend=-1) != 0] = np.inf

    haplotype, phase_set = get_phases(counts)
    phased = haplotype[lead] != 0
    # An unphased cluster inherits the phase set of the last phased one.
    cluster_set = phase_set[lead[np.maximum.accumulate(np.where(phased, np.arange(len(lead)), 0))]]
    starts_phase_set = np.diff(cluster_set, prepend=cluster_set[0]) != 0
    comparable = np.where(phase_set == cluster_set[site_cluster], haplotype, 0)
    return SiteClusters(lead, position[lead], gap, starts_phase_set, site_cluster, comparable, order)


def get_phases(counts: SiteCounts) -> tuple[Ints, Ints]:
    """Return each site's haplotype and phase set, with zeros if the input has none."""
    zeros = np.zeros(len(counts), np.int64)
    return (
        zeros if counts.haplotype is None else counts.haplotype,
        zeros if counts.phase_set is None else counts.phase_set,
    )


def cluster_sites(group: Ints, position: Ints, counts: SiteCounts, length: int) -> tuple[Ints, Ints, Ints]:
    """Cluster within `group`. Return the sort order, each site's cluster and each cluster's deepest site."""
    alt, total = counts.reads.alt.sum(1), counts.reads.total.sum(1)
    order = np.argsort(group * (int(position.max()) + 1) + position, kind="stable")
    site_cluster = np.empty(len(order), np.int64)
    site_cluster[order], leads = _cluster_sorted(
        group[order], position[order], total[order], alt[order], length
    )
    return order, site_cluster, order[leads]


@compile_kernel
def _cluster_sorted(group: Ints, position: Ints, total: Ints, alt: Ints, length: int) -> tuple[Ints, Ints]:
    """Extend a cluster while the next site is within `length` bases of its deepest site so far."""
    site_cluster, leads = np.empty(len(group), np.int64), np.empty(len(group), np.int64)
    cluster = -1
    for site in range(len(group)):
        lead = leads[cluster] if cluster >= 0 else site
        if cluster < 0 or group[site] != group[lead] or position[site] - position[lead] > length:
            cluster += 1
            leads[cluster] = site
        elif total[site] > total[lead] or (
            total[site] == total[lead] and position[site] == position[lead] and alt[site] > alt[lead]
        ):
            leads[cluster] = site
        site_cluster[site] = cluster
    return site_cluster, leads[: cluster + 1]
