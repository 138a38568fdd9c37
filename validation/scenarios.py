"""Designs whose defaults are scenarios of the two papers, for tests and validation scripts."""

from dataclasses import dataclass, field

import numpy as np

from birdbin.simulation.designs import ImbalanceDesign, Library, ReporterDesign


@dataclass(frozen=True)
class ReporterScenario(ReporterDesign):
    """By default, a simulation of the BIRD paper (Majoros et al. 2020)."""

    variants: int = 6000
    regulatory_fraction: float = 0.1
    theta: float = 0.5
    dna_reads: float = 1000
    rna_reads: float = 1000
    dna_replicates: int = 1
    rna_replicates: int = 10
    concentration: float = 125
    library: Library = field(default_factory=lambda: Library(np.full(1, 0.1)))


@dataclass(frozen=True)
class ImbalanceScenario(ImbalanceDesign):
    """By default, a simulation of the NPBin paper (Zhang and Keleş 2018)."""

    sites: int = 5_000
    null_fraction: float = 0.75
    null_shape: float = 5.0
    strength: float = 0.4
    depth: float = 15.0
