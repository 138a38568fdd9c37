"""The test of one individual's regions, which is a task, and the joint test of sites."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from birdbin.analyses.individuals.matching import Individual
from birdbin.data.alleles import AlleleCountMatrix
from birdbin.errors import InvalidInputError
from birdbin.models.differential_imbalance.background import AdjustedCounts, remove_backgrounds
from birdbin.models.differential_imbalance.paired_fit import PairedDesign
from birdbin.models.differential_imbalance.regions import RegionChanges, estimate_region_changes
from birdbin.models.differential_imbalance.testing import ChangeEstimates, estimate_changes
from birdbin.models.glm.design import Design
from birdbin.models.haplotype_blocks import find_haplotype_blocks
from birdbin.numerics.arrays import Ints
from birdbin.options.imbalance import ImbalanceTest

MAX_CELLS = 50_000_000


class AdjustedIndividual(NamedTuple):
    """One individual's `reads` at `sites`, those counts without backgrounds, and the test of its regions."""

    sites: Ints
    reads: AlleleCountMatrix
    adjusted: AdjustedCounts
    regions: RegionChanges | None


class JointDesign(NamedTuple):
    """The design of the joint test, whose samples are the sums that `units` give of the count columns."""

    paired: PairedDesign
    units: Ints


def build_joint_design(design: Design, column_counts: Sequence[int]) -> JointDesign:
    """Pair the columns of `design`, of which each individual has its entry of `column_counts`.

    Among several individuals, replicates that the design does not distinguish are summed, so that the
    residuals measure how individuals differ in their response.
    """
    individuals = np.repeat(np.arange(len(column_counts)), column_counts)
    first = units = np.arange(len(individuals))
    if len(column_counts) > 1:
        keys = np.c_[individuals, design.matrix.round(9) + 0.0]
        _, first, units = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    paired = PairedDesign.from_design(Design(design.matrix[first], design.contrasts), individuals[first])
    if paired is None:
        raise InvalidInputError(
            "The contrast must vary within individuals, since only an individual's own samples share its "
            "genotypes and backgrounds. Check the individual and condition of each sample."
        )
    return JointDesign(paired, units)


def adjust_individual(
    individual: Individual,
    levels: Ints,
    design: Design,
    members: tuple[Ints, Ints] | None,
    options: ImbalanceTest,
) -> AdjustedIndividual:
    """Remove the backgrounds of `individual`, and test the regions of `members` with its rows of `design`."""
    adjusted, regions = remove_backgrounds(individual.counts, levels, options), None
    if members and len(members[0]) and (paired := PairedDesign.from_design(design, np.zeros_like(levels))):
        regions = estimate_region_changes(
            adjusted, find_haplotype_blocks(individual.counts, *members), paired
        )
    return AdjustedIndividual(individual.sites, individual.counts.reads.compact(), adjusted, regions)


def check_size(site_count: int, design: JointDesign) -> None:
    """Raise `InvalidInputError` if the joint test of `site_count` sites would take too much memory."""
    if site_count * (sample_count := len(design.paired.model.matrix)) > MAX_CELLS:
        raise InvalidInputError(
            f"The comparison has {site_count:,} sites × {sample_count:,} samples; their product may be "
            f"at most {MAX_CELLS:,}. Remove sites with few reads, or analyse chromosomes separately."
        )


def estimate_site_changes(
    individuals: Sequence[AdjustedIndividual], design: JointDesign, site_count: int
) -> ChangeEstimates:
    """Test each of `site_count` sites in all `individuals` together."""
    alt, ref = np.zeros((2, site_count, len(design.paired.model.matrix)))
    units = iter(design.units)
    for each in individuals:
        for column, unit in zip(range(len(each.reads.names)), units, strict=False):
            alt[each.sites, unit] += each.adjusted.alt[:, column]
            ref[each.sites, unit] += each.adjusted.ref[:, column]
    return estimate_changes(alt, ref, design.paired)
