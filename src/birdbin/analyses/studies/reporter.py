"""The studies ``effects`` and ``compare``: a reporter assay in one condition or in two."""

from collections.abc import Mapping
from functools import partial
from math import inf
from typing import Any, cast, override

lazy import numpy as np
lazy import polars as pl

from birdbin.analyses.studies.definition import COMMON_UNKNOWNS, AxisValues, Simulation, StudyKind
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_count, format_percent
from birdbin.models.registry import EFFECT_METHODS
lazy from birdbin.analyses.calculator.answers import PowerAnswer
lazy from birdbin.analyses.calculator.text import format_number
lazy from birdbin.analyses.effects.summary import EffectsSummary
lazy from birdbin.analyses.studies.options import DesignOptions, StudyOptions
lazy from birdbin.data.alleles import AlleleCountMatrix
lazy from birdbin.data.variants import ReporterCounts
lazy from birdbin.models.bird.empirical_bayes.hyperparameters import SerializedHyperparameters
lazy from birdbin.models.calling import call_effects
lazy from birdbin.models.differential import call_changes
lazy from birdbin.numerics.arrays import Columns, Floats
lazy from birdbin.options.effects import EffectTest
lazy from birdbin.options.pilots import PilotMaterial, ReporterPilot
lazy from birdbin.options.sampling import SamplingOptions
lazy from birdbin.planning.pilots import fit_reporter_pilot
lazy from birdbin.planning.presets import DEFAULT_BARCODE_SD, PRESETS, Preset
lazy from birdbin.planning.reporter_power import ReporterStudy
lazy from birdbin.planning.study import round_up
lazy from birdbin.results.result import Result
lazy from birdbin.simulation.designs import AbundanceProfile, Library, ReporterDesign
lazy from birdbin.simulation.reporter import ReporterSimulation, simulate_conditions, simulate_reporter

_PAPER_THETAS = (0.5, 0.75, 0.9)
_MIN_READS_PER_MOLECULE = 0.3  # below this, replicates look binomial


class EffectsKind(StudyKind["ReporterStudy", "ReporterPilot"]):
    """Allelic effects in one condition."""

    name: str = "effects"
    title = "Reporter assay"
    unit = "variant"
    effect_noun = "an effect"
    test_subject = "variants for allelic effects"
    method_citation = "BIRD (Majoros et al. 2020) with empirical Bayes priors"
    depth_scope = "variant’s RNA"
    effect_format = "{:.3g}×"
    grid_axes: tuple[str, ...] = (
        "theta",
        "maf",
        "dna_reads",
        "rna_reads",
        "reads",
        "rna_replicates",
        "concentration",
    )
    specific_options: tuple[str, ...] = (
        *grid_axes,
        *("preset", "regulatory_fraction", "log2_theta", "theta_max", "both_directions", "molecules"),
        *("dna_replicates", "dna_concentration", "barcodes", "barcode_sd", "price_per_replicate"),
        *("centring", "totals", "maf_concentration"),
    )
    methods = EFFECT_METHODS
    default_methods: tuple[str, ...] = ("bird", "fisher", "beta-binomial")
    unknowns = COMMON_UNKNOWNS | frozendict(
        dna_reads="The DNA reads needed",
        rna_reads="The RNA reads needed",
        replicates="The replicates needed",
        maf="The lowest allele frequency",
    )
    limiting_options: tuple[str, ...] = ("barcodes", "concentration", "dna_replicates")
    map_axis = ("rna_replicates", (1, 2, 3, 4, 6, 10, 20, 50, 100))
    pilot_analysis = "effects"
    pilot_assay = "reporter"
    condition_count = 1

    @override
    def get_preset(self, options: StudyOptions) -> Preset[ReporterPilot]:
        return PRESETS[options.preset]

    @override
    def fit_pilot(self, result: Result[EffectsSummary]) -> ReporterPilot:
        summary = result.summary
        if not EFFECT_METHODS[method := summary["options"]["method"]].is_adaptive:
            raise InvalidInputError(f"A pilot must be analysed with the default method; this used {method}.")
        is_tested = (result.table["status"] == "ok").to_numpy()
        counts = ReporterCounts(_read_counts(result, "DNA"), _read_counts(result, "RNA")).take(is_tested)
        errors = result.table["log2_expected_se"].to_numpy()[is_tested]
        hyperparameters = cast(SerializedHyperparameters, summary["learned"])
        if hyperparameters["source"] == "pools":
            raise InvalidInputError(
                "A pilot must be one library, and this has several donor pools. Use one pool."
            )
        df = result.table.get_column("barcode_df", default=pl.Series([None], dtype=pl.Float64)).median()
        return fit_reporter_pilot(
            counts, hyperparameters, errors, summary.get("barcodes"), cast(float | None, df)
        )

    @override
    def build_study(self, options: DesignOptions, pilot: ReporterPilot, fdr: float) -> ReporterStudy:
        if options.barcode_sd and not (options.barcodes or pilot.barcodes):
            raise InvalidInputError("barcode_sd: requires barcodes, the number per allele.")
        (dna, dna_concentration), (rna, concentration) = _build_profile(pilot.dna), _build_profile(pilot.rna)
        if options.molecules:
            concentration = options.molecules / options.variants / float(rna.concentration.mean())
        variances = np.array(pilot.barcode_variances) if pilot.barcode_variances else None
        barcode_sds = (options.barcode_sd, pilot.barcode_sd, DEFAULT_BARCODE_SD)
        design = ReporterDesign(
            variants=options.variants,
            regulatory_fraction=options.regulatory_fraction,
            theta=options.theta if options.log2_theta is None else 2**options.log2_theta,
            theta_max=options.theta_max,
            both_directions=options.both_directions,
            maf=options.maf or (pilot.frequencies[0] if len(pilot.frequencies) == 1 else None),
            dna_reads=options.dna_reads or pilot.dna.reads,
            rna_reads=options.rna_reads or pilot.rna.reads,
            dna_replicates=options.dna_replicates or len(pilot.dna.replicate_shares),
            rna_replicates=options.rna_replicates or len(pilot.rna.replicate_shares),
            concentration=options.concentration or concentration,
            dna_concentration=options.dna_concentration or dna_concentration,
            barcodes=options.barcodes or pilot.barcodes,
            barcode_sd=next(sd for sd in barcode_sds if sd is not None),
            library=Library(np.array(pilot.frequencies), dna, rna, variances, pilot.barcode_df or inf),
        )
        given = frozenset(name for name in self.list_constraints("cost", options) if getattr(options, name))
        return ReporterStudy(design, fdr, self.condition_count, options.shared_dna, fixed_fields=given)

    @override
    def count_values(self, options: Mapping[str, Any]) -> int:
        dna = (options.get("dna_replicates") or 1) * (
            1 if options.get("shared_dna") else self.condition_count
        )
        rna = (options.get("rna_replicates") or 10) * self.condition_count
        return 2 * (dna + rna) * (options.get("barcodes") or 1)

    @override
    def simulate(self, study: ReporterStudy, sampling: SamplingOptions, seed: int) -> Simulation:
        simulation = simulate_reporter(study.design, seed, sampling)

        def run_method(name: str) -> Columns:
            return call_effects(simulation.counts, EffectTest(method=name, seed=seed))

        build_table = partial(_build_table, simulation, {"": simulation.counts}, shared_dna=True)
        return Simulation(simulation.regulatory, build_table, run_method)

    @override
    def scale_effect(self, study: ReporterStudy, factors: Floats) -> Floats:
        return round_up(study.design.theta**factors, 3)

    @override
    def get_table_axes(self, study: ReporterStudy) -> tuple[AxisValues, AxisValues]:
        thetas = [theta if study.design.theta < 1 else round(1 / theta, 2) for theta in _PAPER_THETAS]
        return ("theta", [*thetas, study.design.theta]), ("maf", (0.5, 0.1, 0.01, 0.001, 0.0001))

    @override
    def describe_sequencing(self, answer: PowerAnswer) -> str:
        replicates = format_count(answer.rna_replicates or 1, "replicate")
        rna = f"{format_number(answer.rna_reads)} RNA reads per variant over {replicates}"
        rna += " in each condition" if self.condition_count > 1 else ""
        dna = f"{format_number(answer.dna_reads)} DNA reads"
        dna += f" over {answer.dna_replicates} replicates" if answer.dna_replicates != 1 else ""
        if self.condition_count > 1:
            dna += " for both" if answer.shared_dna else " in each"
        barcodes = f" ({format_count(answer.barcodes, 'barcode')} per allele)" if answer.barcodes else ""
        return f"{rna} and {dna}{barcodes}"

    @override
    def describe_effect_size(self, answer: PowerAnswer) -> str:
        if answer.theta_max:
            return f"{format_number(answer.theta)}- to {format_number(answer.theta_max)}-fold"
        return f"{format_number(answer.theta)}-fold (log2 {format_number(answer.log2_theta)})"

    @override
    def describe_effects(self, answer: PowerAnswer) -> str:
        scope = (
            f"at an allele frequency of {format_number(answer.maf)}" if answer.maf else "across the library"
        )
        noun = "changes" if self.condition_count > 1 else "effects"
        return f"{noun} of {self.describe_effect_size(answer)} {scope}"

    @override
    def describe_assumptions(self, answer: PowerAnswer) -> str:
        text = f"{format_percent(answer.regulatory_fraction or 0)} of variants have such an effect"
        if answer.concentration:
            molecules = format_number(answer.concentration)
            text += f", and that an RNA replicate captures {molecules} molecules of a typical variant"
        if answer.barcodes and self.condition_count == 1:
            barcode_sd = format_number(answer.barcode_sd)
            text += f", with a standard deviation of {barcode_sd} in log2 activity between barcodes"
        return text

    @override
    def get_order_labels(self, options: DesignOptions) -> Mapping[str, str]:
        rna_scope = ", in each condition" if self.condition_count > 1 else ""
        dna_scope = ", shared by the conditions" if self._has_shared_dna(options) else rna_scope
        return {
            "dna_replicates": f"DNA replicates{dna_scope}",
            "rna_replicates": f"RNA replicates{rna_scope}",
            "dna_reads": f"DNA reads per variant{dna_scope}",
            "rna_reads": f"RNA reads per variant{rna_scope}",
            "total_dna_reads": "DNA reads in all",
            "total_rna_reads": "RNA reads in all",
        }

    @override
    def list_constraints(self, unknown: str, options: DesignOptions) -> tuple[str, ...]:
        if self._has_shared_dna(options):
            return ("dna_replicates", "dna_reads")
        return ("dna_reads", "rna_reads") if unknown == "reads" else ("dna_replicates",)

    @override
    def resolve_unknown(self, unknown: str, options: DesignOptions) -> str:
        omitted = [name for name in ("dna_reads", "rna_reads") if getattr(options, name) is None]
        has_one_depth = unknown == "reads" and len(omitted) == 1 and not self._has_shared_dna(options)
        return omitted[0] if has_one_depth else unknown

    @override
    def list_notes(self, answer: PowerAnswer) -> list[str]:
        notes = ["A fold change of 1 is no effect."] if answer.theta == 1 and not answer.theta_max else []
        if isinstance(pilot := answer.pilot_fit, ReporterPilot):
            pilot_depth = pilot.rna.reads / len(pilot.rna.replicate_shares)
            is_shallow = pilot_depth < _MIN_READS_PER_MOLECULE * (answer.concentration or 0)
            if is_shallow and (answer.rna_reads or 0) / (answer.rna_replicates or 1) > 3 * pilot_depth:
                notes.append(
                    "The pilot is too shallow to show its overdispersion, so the power may be optimistic at "
                    "this much greater depth."
                )
        if answer.shared_dna:
            notes.append("Shared DNA cancels between the conditions. It only has to show both alleles.")
        if answer.rna_replicates == 1:
            notes.append(
                "With one RNA replicate, overdispersion is estimated from the variants without an effect."
            )
        return notes

    def _has_shared_dna(self, options: DesignOptions) -> bool:
        return self.condition_count > 1 and options.shared_dna


class CompareKind(EffectsKind):
    """The change of allelic effects between two conditions."""

    name: str = "compare"
    title = "Two conditions"
    effect_noun = "a change of effect"
    test_subject = "variants for changes of allelic effect between two conditions"
    specific_options = (*EffectsKind.specific_options, "shared_dna")
    default_methods = ("bird", "fisher")
    limiting_options = ("concentration", "dna_replicates")  # barcode effects cancel between conditions
    condition_count = 2

    @override
    def simulate(self, study: ReporterStudy, sampling: SamplingOptions, seed: int) -> Simulation:
        control, treated = simulate_conditions(study.design, seed, sampling, study.shared_dna)

        def run_method(name: str) -> Columns:
            return call_changes(control, treated.counts, study.shared_dna, EffectTest(method=name, seed=seed))

        conditions = {"control_": control, "treated_": treated.counts}
        return Simulation(
            treated.regulatory, partial(_build_table, treated, conditions, study.shared_dna), run_method
        )

    @override
    def get_method_error(self, method: str, options: Mapping[str, Any]) -> str | None:
        if options.get("shared_dna", True) or self.methods[method].is_adaptive:
            return None
        supported = ", ".join(name for name, other in self.methods.items() if other.is_adaptive)
        return f"only {supported} compares conditions that have separate DNA libraries; {method} does not"

    @override
    def get_unknown_error(self, unknown: str, options: Mapping[str, Any]) -> str | None:
        if unknown == "dna_reads" and options.get("shared_dna"):
            return "with shared_dna the DNA library cancels, so dna_reads does not change the power"
        return None


def _read_counts(result: Result[EffectsSummary], material: str) -> AlleleCountMatrix:
    """Return the counts of `material` from the ``replicates`` table of an ``effects`` result."""
    names = tuple(sample["name"] for sample in result.summary["samples"] if sample["material"] == material)
    table = result.tables["replicates"]
    ref, alt = (table[[f"{name}_{allele}" for name in names]].to_numpy() for allele in ("ref", "alt"))
    return AlleleCountMatrix(ref, alt, names)


def _build_profile(material: PilotMaterial) -> tuple[AbundanceProfile, float]:
    """Return the profile of `material`, and its median concentration, which is infinite for binomial noise.

    If an option then sets a concentration, that of each stratum is proportional to its abundance.
    """
    abundance = np.array(material.abundance)
    concentrations = np.array(material.concentration) if material.concentration else abundance
    median = float(np.median(concentrations))
    profile = AbundanceProfile(abundance, concentrations / median, np.array(material.replicate_shares))
    return profile, median if material.concentration else inf


def _build_table(
    simulation: ReporterSimulation, conditions: dict[str, ReporterCounts], shared_dna: bool
) -> pl.DataFrame:
    """Return one row per variant or, with barcodes, per barcode. `conditions` is keyed by column prefix."""
    reads = []
    for material, libraries in (
        ("dna", {"": simulation.counts} if shared_dna else conditions),
        ("rna", conditions),
    ):
        for prefix, counts in libraries.items():
            matrix: AlleleCountMatrix = getattr(counts, material)
            by_suffix = (
                {"": getattr(counts.barcodes, material)}
                if counts.barcodes
                else {"_ref": matrix.ref, "_alt": matrix.alt}
            )
            reads += [
                pl.Series(f"{prefix}{name}{suffix}", values[:, index])
                for index, name in enumerate(matrix.names)
                for suffix, values in by_suffix.items()
            ]

    theta = simulation.theta
    truth = pl.DataFrame(
        {"true_theta": theta, "true_log2_effect": np.log2(theta), "true_maf": simulation.maf}
    )
    if simulation.control_theta is not None:
        truth = truth.with_columns(true_theta_control=simulation.control_theta)
    variants = truth.select(pl.format("variant{}", pl.int_range(1, pl.len() + 1)).alias("variant"), pl.all())
    if not (barcodes := simulation.counts.barcodes):
        return variants.select("variant", *reads, *truth.columns)
    allele = pl.Series("allele", ["ref", "alt"]).gather(barcodes.oligo % 2)
    barcode = pl.format("barcode{}", pl.int_range(1, pl.len() + 1)).alias("barcode")
    return variants[barcodes.oligo // 2].select("variant", allele, barcode, *reads, *truth.columns)
