"""The table of simulated individuals, and the methods that ``roc`` compares on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import bdtr

from birdbin.analyses.compare_imbalance.testing import (
    adjust_individual,
    build_joint_design,
    estimate_site_changes,
)
from birdbin.analyses.individuals.matching import Individual
from birdbin.analyses.individuals.tables import compute_q_values
from birdbin.models.baselines.exact import compute_fisher_p_values
from birdbin.models.cohort.observations import Observations, subtract_shared_outliers
from birdbin.models.cohort.sites import fit_sites
from birdbin.models.glm.design import Design
from birdbin.numerics.arrays import Columns, Floats, Ints
from birdbin.numerics.fdr import adjust_benjamini_hochberg
from birdbin.options.imbalance import ImbalanceTest
from birdbin.simulation.individuals import SimulatedIndividual


def build_table(individuals: Sequence[SimulatedIndividual], effects: Floats) -> pl.DataFrame:
    """Return one row for each site and sample. Several samples of an individual are control, then treated."""
    frames = []
    for number, each in enumerate(individuals, 1):
        reads, name = each.counts.reads, f"individual{number}"
        for column in range(len(reads.names)):
            labels = {"sample": name}
            if replicate_count := len(reads.names) // 2:
                condition = "control" if column < replicate_count else "treated"
                sample = f"{name}_{condition}_{column % replicate_count + 1}"
                labels = {"sample": sample, "individual": name, "condition": condition}
            columns = {
                "pos": each.counts.position,
                "ref_count": reads.ref[:, column],
                "alt_count": reads.alt[:, column],
                "true_state": np.sign(effects[each.sites]).astype(np.int64),
                "true_log2_effect": effects[each.sites] / np.log(2) + 0.0,
            }
            constants = (pl.lit(value).alias(key) for key, value in (labels | {"chrom": "chr1"}).items())
            frames.append(pl.DataFrame(columns).select(*constants, pl.all()))
    return pl.concat(frames)


def run_cohort(individuals: Sequence[SimulatedIndividual], site_count: int) -> Columns:
    """Apply the model of ``analyze-cohort``."""
    lfdr, individuals = np.full(site_count, np.nan), [each for each in individuals if len(each.sites)]
    if individuals:
        nulls = subtract_shared_outliers(
            [Observations.from_counts(each.counts, ImbalanceTest()) for each in individuals]
        )
        if fit := fit_sites(nulls, [each.sites for each in individuals]):
            lfdr[fit.sites] = fit.tests.lfdr
            # An untested site is never called, and ranks at its prior probability.
            return {
                "lfdr": np.nan_to_num(lfdr, nan=fit.tests.null_fraction),
                "q_value": compute_q_values(lfdr),
            }
    return {}


def run_paired(individuals: Sequence[SimulatedIndividual], site_count: int) -> Columns:
    """Apply the model of ``compare-imbalance``."""
    levels = np.repeat([0, 1], len(individuals[0].counts.reads.names) // 2)
    design = Design(np.c_[1 - levels, levels].astype(float), np.array([[-1.0, 1.0]]))
    stacked = replace(design, matrix=np.tile(design.matrix, (len(individuals), 1)))
    adjusted = [
        adjust_individual(Individual("", each.sites, each.counts), levels, design, None, ImbalanceTest())
        for each in individuals
    ]
    joint_design = build_joint_design(stacked, [len(levels)] * len(individuals))
    lfdr = estimate_site_changes(adjusted, joint_design, site_count).lfdr
    return {"lfdr": lfdr, "q_value": compute_q_values(lfdr)}


def run_binomial(individuals: Sequence[SimulatedIndividual], site_count: int) -> Columns:
    """Test the summed reads against one half."""
    alt, ref = _sum_reads(individuals, site_count, slice(None))
    return _add_q_values(np.minimum(2 * bdtr(np.minimum(alt, ref), alt + ref, 0.5), 1))


def run_fisher(individuals: Sequence[SimulatedIndividual], site_count: int) -> Columns:
    """Test the summed reads of one condition against those of the other."""
    half = len(individuals[0].counts.reads.names) // 2
    control, treated = (
        _sum_reads(individuals, site_count, columns) for columns in (slice(half), slice(half, None))
    )
    return _add_q_values(compute_fisher_p_values(np.column_stack([*control, *treated])))


def _sum_reads(
    individuals: Sequence[SimulatedIndividual], site_count: int, columns: slice
) -> tuple[Ints, Ints]:
    alt, ref = np.zeros((2, site_count), np.int64)
    for each in individuals:
        alt[each.sites] += each.counts.reads.alt[:, columns].sum(1)
        ref[each.sites] += each.counts.reads.ref[:, columns].sum(1)
    return alt, ref


def _add_q_values(p_values: Floats) -> Columns:
    return {"p_value": p_values, "q_value": adjust_benjamini_hochberg(p_values)}
