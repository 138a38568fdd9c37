"""The study ``imbalance``: allelic imbalance at heterozygous sites."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, override

lazy import numpy as np
lazy import polars as pl

from birdbin.analyses.studies.definition import AxisValues, Simulation, StudyKind
from birdbin.formatting import format_percent
from birdbin.models.registry import IMBALANCE_METHODS
lazy from birdbin.analyses.calculator.answers import PowerAnswer
lazy from birdbin.analyses.calculator.text import format_number
lazy from birdbin.analyses.imbalance.summary import ImbalanceSummary
lazy from birdbin.analyses.studies.options import DesignOptions, StudyOptions
lazy from birdbin.data.alleles import AlleleCountMatrix
lazy from birdbin.data.sites import SiteCounts
lazy from birdbin.numerics.arrays import Columns, Floats
lazy from birdbin.options.imbalance import ImbalanceTest
lazy from birdbin.options.pilots import SitePilot
lazy from birdbin.options.sampling import SamplingOptions
lazy from birdbin.planning.imbalance_power import ImbalanceStudy
lazy from birdbin.planning.pilots import fit_site_pilot
lazy from birdbin.planning.presets import SITE_PRESET, Preset
lazy from birdbin.planning.study import round_up
lazy from birdbin.results.result import Result
lazy from birdbin.simulation.designs import ImbalanceDesign
lazy from birdbin.simulation.imbalance import ImbalanceTruth, simulate_sites

_SITE_SPACING = 10_000  # bases, so that no two sites share a read


class ImbalanceKind(StudyKind["ImbalanceStudy", "SitePilot"]):
    """Allelic imbalance in one sample."""

    name: str = "imbalance"
    title = "Allelic imbalance"
    unit = depth_scope = "site"
    effect_noun = "imbalance"
    test_subject = "heterozygous sites for allelic imbalance"
    method_citation = "NPBin (Zhang and Keleş 2018)"
    effect_format = "±{:.3g}"
    grid_axes: tuple[str, ...] = ("null_fraction", "null_shape", "strength", "depth")
    specific_options: tuple[str, ...] = (
        *grid_axes,
        *("overdispersion", "misspecified", "gained_fraction", "site_assay", "on_site_fraction"),
    )
    limiting_options = ("null_shape",)
    methods = IMBALANCE_METHODS
    default_methods: tuple[str, ...] = ("npbin", "binomial")
    map_axis = ("null_shape", (5, 10, 20, 50, 200))
    pilot_analysis = "imbalance"
    pilot_assay = "sites"

    @override
    def get_preset(self, options: StudyOptions) -> Preset[SitePilot]:
        return SITE_PRESET

    @override
    def fit_pilot(self, result: Result[ImbalanceSummary]) -> SitePilot:
        # The sites of all samples are treated as those of one.
        tested = result.table.filter(status="ok")
        alt, total = (tested[[name]].to_numpy() for name in ("allele_reads", "total_reads"))
        counts = SiteCounts(AlleleCountMatrix(total - alt, alt, ("pooled",)))
        return fit_site_pilot(counts, result.summary["options"]["min_reads"])

    @override
    def build_study(self, options: DesignOptions, pilot: SitePilot, fdr: float) -> ImbalanceStudy:
        null_shape = (1 / options.overdispersion - 1) / 2 if options.overdispersion else options.null_shape
        design = ImbalanceDesign(
            sites=options.variants,
            null_fraction=pilot.null_fraction if options.null_fraction is None else options.null_fraction,
            null_shape=null_shape or pilot.null_shape,
            strength=options.strength or pilot.strength,
            depth=(options.depth or pilot.depth) / 2,
            relative_depths=tuple(pilot.abundance),
        )
        return ImbalanceStudy(design, fdr)

    @override
    def count_values(self, options: Mapping[str, Any]) -> int:
        return 10  # a site takes the memory of five reporter replicates

    @override
    def simulate(self, study: ImbalanceStudy, sampling: SamplingOptions, seed: int) -> Simulation:
        design = replace(
            study.design, misspecified=sampling.misspecified, gained_fraction=sampling.gained_fraction
        )
        counts, truth = simulate_sites(design, np.random.default_rng(seed))
        positions = _SITE_SPACING * np.arange(1, design.sites + 1)
        counts = replace(counts, chromosome=np.zeros(design.sites, np.int64), position=positions)

        def run_method(name: str) -> Columns:
            method = IMBALANCE_METHODS[name]
            return method.fit(counts, ImbalanceTest(), *([truth] if method.requires_truth else [])).columns

        return Simulation(truth.imbalanced, partial(_build_table, counts, truth), run_method)

    @override
    def scale_effect(self, study: ImbalanceStudy, factors: Floats) -> Floats:
        return np.minimum(round_up(study.design.strength * factors, 2), study.max_effect_size)

    @override
    def get_table_axes(self, study: ImbalanceStudy) -> tuple[AxisValues, AxisValues]:
        return ("strength", (0.1, 0.2, 0.3, 0.4, study.design.strength)), ("null_fraction", (0.75, 0.9, 0.95))

    @override
    def describe_sequencing(self, answer: PowerAnswer) -> str:
        return f"{format_number(answer.depth)} reads per site"

    @override
    def describe_effect_size(self, answer: PowerAnswer) -> str:
        offset = 100 * (answer.strength or 0)
        return f"{format_number(50 + offset)}:{format_number(50 - offset)}"

    @override
    def describe_effects(self, answer: PowerAnswer) -> str:
        return f"imbalances of {self.describe_effect_size(answer)}"

    @override
    def describe_assumptions(self, answer: PowerAnswer) -> str:
        return (
            f"{format_percent(1 - (answer.null_fraction or 0))} of sites are imbalanced, and that balanced "
            f"sites have an overdispersion of {format_number(1 / (2 * (answer.null_shape or 0) + 1))}"
        )


def _build_table(counts: SiteCounts, truth: ImbalanceTruth) -> pl.DataFrame:
    columns = {
        "pos": counts.position,
        "ref_count": counts.reads.ref[:, 0],
        "alt_count": counts.reads.alt[:, 0],
        "true_state": truth.state,
        "true_fraction": truth.fraction,
    }
    return pl.DataFrame(columns).select(pl.lit("chr1").alias("chrom"), pl.all())
