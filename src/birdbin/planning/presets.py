"""Substitutes for a pilot: a few parameters from each of several published studies."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, gammaincinv, ndtri

from birdbin.numerics.arrays import Floats
from birdbin.options.pilots import Pilot, PilotMaterial, ReporterPilot, SitePilot

DEFAULT_BARCODE_SD = 0.4  # pilots fitted to the lentiMPRA below and to Ulirsch et al. 2016 give 0.3 and 0.6
_STRATUM_COUNT = 64
_LATTICE_GENERATOR = (1, 19, 29)  # spreads 64 points uniformly through the unit cube


@dataclass(frozen=True)
class Preset[PilotType: Pilot]:
    """A published study as a pilot, with a sentence on the `source` of its parameters."""

    title: str
    source: str
    pilot: PilotType


@dataclass(frozen=True)
class SiteAssay:
    """An assay of heterozygous sites, with the typical fraction of its reads that cover a tested site."""

    title: str
    on_site_fraction: float


def _build_material(
    reads: float, replicate_count: int, abundance: Floats, concentration: Floats | None
) -> PilotMaterial:
    return PilotMaterial(
        reads=reads,
        replicate_shares=[1] * replicate_count,
        abundance=(abundance / abundance.mean()).tolist(),
        concentration=None if concentration is None else concentration.tolist(),
    )


def _build_stratified_pilot(
    *,
    replicate_count: int,
    reads: tuple[float, float],
    concentrations: tuple[float, float],
    abundance_shape: float,
    activity_sd: float,
    odds_sd: float,
) -> ReporterPilot:
    """Build Gamma-distributed plasmid abundances, with proportional concentrations. Pairs are (DNA, RNA)."""
    lattice = np.outer(_LATTICE_GENERATOR, np.arange(_STRATUM_COUNT)) % _STRATUM_COUNT
    abundance, activity, odds = (lattice + 0.5) / _STRATUM_COUNT
    plasmids = gammaincinv(abundance_shape, abundance)
    plasmids /= np.median(plasmids)
    transcripts = plasmids * np.exp(activity_sd * ndtri(activity))
    return ReporterPilot(
        dna=_build_material(reads[0], replicate_count, plasmids, concentrations[0] * plasmids),
        rna=_build_material(reads[1], replicate_count, transcripts, concentrations[1] * plasmids),
        frequencies=expit(odds_sd * ndtri(odds)).tolist(),
    )


PRESETS = {
    "paper": Preset(
        "The BIRD paper's simulations",
        "A uniform library, as simulated in the BIRD paper (Majoros et al. 2020), whose example files have a "
        "concentration near 125 and an allele frequency near 0.1.",
        ReporterPilot(
            dna=_build_material(2000, 1, np.ones(1), None),
            rna=_build_material(2000, 10, np.ones(1), np.full(1, 125)),
            frequencies=[0.1],
        ),
    ),
    "tewhey2016": Preset(
        "Plasmid MPRA (Tewhey 2016)",
        "Fitted to the 7.5k pool of Tewhey et al. 2016 in NA12878: 3,746 variants, with 5 DNA and 5 RNA "
        "replicates.",
        _build_stratified_pilot(
            replicate_count=5,
            reads=(18_000, 91_000),
            concentrations=(7300, 1100),
            abundance_shape=1.8,
            activity_sd=0.3,
            odds_sd=0.35,
        ),
    ),
    "lentimpra": Preset(
        "Lentiviral MPRA (IGVF, HepG2)",
        "Fitted to 662 variants of an IGVF lentiMPRA in HepG2, which the Kircher lab distributes with "
        "BCalm: 3 replicates, and 26 barcodes per allele.",
        _build_stratified_pilot(
            replicate_count=3,
            reads=(970, 3900),
            concentrations=(400, 72),
            abundance_shape=3.4,
            activity_sd=0.45,
            odds_sd=0.5,
        ).model_copy(update={"barcodes": 26, "barcode_sd": 0.3}),
    ),
}
"""The values of the option ``preset``."""

# People are heterozygous at about 1 base in 1,000 (1 in 2,000 in exons), so a tenth of 100-base reads cover a
# site. That is multiplied by a typical fraction of reads in the peaks or exons whose sites are tested:
# 0.05 for ChIP-seq, 0.3 for ATAC-seq and 0.8 for RNA-seq. Amplicons are designed over the sites.
SITE_ASSAYS = {
    "chip-seq": SiteAssay("ChIP-seq", 0.005),
    "atac-seq": SiteAssay("ATAC-seq", 0.03),
    "rna-seq": SiteAssay("RNA-seq", 0.04),
    "amplicon": SiteAssay("Amplicon sequencing", 0.9),
}
"""The values of the option ``site_assay``."""

SITE_PRESET = Preset(
    "The NPBin paper's simulations",
    "The simulation model of the NPBin paper (Zhang and Keleş 2018), with sites of uniform depth.",
    SitePilot(depth=30, abundance=[1], null_fraction=0.9, null_shape=20, strength=0.3),
)
