"""Counts of a library of enhancers, silencers and negative controls, with their ground truth."""

from dataclasses import dataclass
from math import log

import numpy as np

from birdbin.data.elements import ElementBarcodeCounts, ElementCounts
from birdbin.numerics.arrays import Bools, Floats, Ints
from birdbin.simulation.designs import ActivityDesign


@dataclass(frozen=True)
class ActivitySimulation:
    """Simulated counts. `theta` is each element's fold change over its own background activity."""

    counts: ElementCounts
    theta: Floats
    is_control: Bools


def simulate_activity(design: ActivityDesign, seed: int = 0) -> ActivitySimulation:
    """Draw each replicate's molecules from a Gamma distribution, and its reads from a Poisson."""
    rng, library, count = np.random.default_rng(seed), design.library, design.variants
    order, effect_count = rng.permutation(count), round(count * design.regulatory_fraction)
    signs = rng.choice([-1, 1], effect_count) if design.both_directions else 1
    theta, is_control = np.ones(count), np.zeros(count, bool)
    theta[order[:effect_count]] = np.exp(signs * design.compute_log_effects(rng.random(effect_count)))
    is_control[order[effect_count:][: design.included_control_count]] = True

    barcode_count = design.barcodes or 1
    element = np.arange(count).repeat(barcode_count)
    stratum = (rng.permutation(count) % library.stratum_count)[element]
    activity = (theta * rng.lognormal(0, design.control_sd * log(2), count))[element]
    if design.barcodes:
        activity *= rng.lognormal(0, design.barcode_sd * log(2), len(element))
    activity /= activity.mean()  # Active elements take their reads from the others.
    abundance = library.dna.abundance[stratum] / barcode_count

    def draw_reads(reads: Floats, molecules: Floats, replicate_count: int) -> Ints:
        means = np.repeat(reads[:, None] / replicate_count, replicate_count, axis=1)
        if np.isfinite(molecules).all():
            shapes = molecules[:, None] / barcode_count
            means *= rng.gamma(shapes, 1 / shapes, means.shape)
        return rng.poisson(means)

    dna_molecules = design.dna_concentration * library.dna.concentration[stratum]
    rna_molecules = design.concentration * library.rna.concentration[stratum] * activity
    dna = draw_reads(design.dna_reads * abundance, dna_molecules, design.dna_replicates)
    rna = draw_reads(design.rna_reads * abundance * activity, rna_molecules, design.rna_replicates)
    if design.barcodes:
        counts = ElementCounts.from_barcodes(ElementBarcodeCounts(element, dna, rna), count, paired=False)
    else:
        counts = ElementCounts(dna, rna, np.zeros(dna.shape, bool), np.zeros(rna.shape, bool))
    return ActivitySimulation(counts, theta, is_control)
