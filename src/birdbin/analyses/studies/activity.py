"""The study ``activity``: which elements of a library are enhancers or silencers."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, override

lazy import numpy as np
lazy import polars as pl

from birdbin.analyses.studies.definition import AxisValues, Simulation
from birdbin.analyses.studies.reporter import EffectsKind
from birdbin.formatting import format_count, format_percent
from birdbin.models.registry import ACTIVITY_METHODS
lazy from birdbin.analyses.activity.pilot import fit_activity_pilot
lazy from birdbin.analyses.calculator.answers import PowerAnswer
lazy from birdbin.analyses.calculator.text import format_number
lazy from birdbin.analyses.studies.options import DesignOptions, StudyOptions
lazy from birdbin.numerics.arrays import Columns
lazy from birdbin.options.pilots import ActivityPilot, PilotMaterial, ReporterPilot
lazy from birdbin.options.sampling import SamplingOptions
lazy from birdbin.planning.activity_power import ActivityStudy
lazy from birdbin.planning.presets import PRESETS, Preset
lazy from birdbin.planning.reporter_power import ReporterStudy
lazy from birdbin.results.result import Result
lazy from birdbin.simulation.activity import ActivitySimulation, simulate_activity
lazy from birdbin.simulation.designs import ActivityDesign

# The lentiMPRA's own controls give 0.43. Those of Inoue 2017 and Mattioli 2019 give 0.04 to 0.32.
_CONTROL_SDS = frozendict(paper=0.1, tewhey2016=0.2, lentimpra=0.43)
_ALLELIC_OPTIONS = ("maf", "maf_concentration", "centring", "totals")


class ActivityKind(EffectsKind):
    """Element activity in one condition."""

    name: str = "activity"
    title = "Element activity"
    unit = "element"
    effect_noun = "activity"
    test_subject = "elements for enhancer or silencer activity"
    method_citation = "a test against the distribution of the negative controls"
    depth_scope = "element’s RNA"
    grid_axes = tuple(name for name in EffectsKind.grid_axes if name != "maf")
    specific_options = (
        *(name for name in EffectsKind.specific_options if name not in _ALLELIC_OPTIONS),
        *("control_count", "control_sd"),
    )
    methods = ACTIVITY_METHODS  # type: ignore[assignment]
    default_methods = ("activity", "t-test")
    unknowns = frozendict({name: label for name, label in EffectsKind.unknowns.items() if name != "maf"})
    limiting_options = ("control_count", *EffectsKind.limiting_options)
    pilot_analysis = "estimate-activity"
    pilot_assay = "activity"

    @override
    def get_preset(self, options: StudyOptions) -> Preset[ReporterPilot]:
        preset = PRESETS[options.preset]
        # A published library has two oligos for each variant. A uniform one describes any unit.
        dna, rna = (
            _scale_to_one_oligo(m) if len(m.abundance) > 1 else m
            for m in (preset.pilot.dna, preset.pilot.rna)
        )
        values = {"assay": "activity", "dna": dna, "rna": rna, "control_sd": _CONTROL_SDS[options.preset]}
        return replace(preset, pilot=ActivityPilot(**dict(preset.pilot) | values))

    @override
    def fit_pilot(self, result: Result[Any]) -> ReporterPilot:
        return fit_activity_pilot(result)

    @override
    def build_study(self, options: DesignOptions, pilot: ReporterPilot, fdr: float) -> ReporterStudy:
        assert isinstance(pilot, ActivityPilot)
        study = super().build_study(options, pilot, fdr)
        control_sd = pilot.control_sd if options.control_sd is None else options.control_sd
        design = ActivityDesign(
            **vars(study.design), control_count=options.control_count, control_sd=control_sd
        )
        return ActivityStudy(design, fdr, fixed_fields=study.fixed_fields)

    @override
    def count_values(self, options: Mapping[str, Any]) -> int:
        return super().count_values(options) // 2  # one oligo, and not two alleles

    @override
    def simulate(self, study: ReporterStudy, sampling: SamplingOptions, seed: int) -> Simulation:
        assert isinstance(study, ActivityStudy)
        simulation = simulate_activity(study.design, seed)

        def run_method(name: str) -> Columns:
            return ACTIVITY_METHODS[name].fit(simulation.counts, simulation.is_control)

        return Simulation(simulation.theta != 1, partial(_build_table, simulation), run_method)

    @override
    def get_table_axes(self, study: ReporterStudy) -> tuple[AxisValues, AxisValues]:
        thetas = [theta if study.design.theta >= 1 else round(1 / theta, 2) for theta in (1.5, 2, 4)]
        return ("theta", [*thetas, study.design.theta]), ("control_sd", (0.05, 0.1, 0.2, 0.4))

    @override
    def get_order_labels(self, options: DesignOptions) -> Mapping[str, str]:
        return {
            name: text.replace("variant", "element")
            for name, text in super().get_order_labels(options).items()
        }

    @override
    def describe_sequencing(self, answer: PowerAnswer) -> str:
        return super().describe_sequencing(answer).replace("variant", "element").replace("allele", "element")

    @override
    def describe_effects(self, answer: PowerAnswer) -> str:
        return f"elements with an activity of {self.describe_effect_size(answer)}"

    @override
    def describe_assumptions(self, answer: PowerAnswer) -> str:
        return (
            f"{format_percent(answer.regulatory_fraction or 0)} of elements are that active, and that the "
            f"library has {format_count(answer.control_count or 0, 'negative control')}; inactive elements "
            f"vary with a standard deviation of {format_number(answer.control_sd)} in log2"
        )

    @override
    def list_notes(self, answer: PowerAnswer) -> list[str]:
        return [
            "The spread of inactive elements (control_sd) limits the power at any depth. Published libraries "
            "have 0.04 to 0.43 in log2. One experiment's power also varies with its draw of controls."
        ]


def _scale_to_one_oligo(material: PilotMaterial) -> PilotMaterial:
    concentration = material.concentration and [value / 2 for value in material.concentration]
    return material.model_copy(update={"reads": material.reads / 2, "concentration": concentration})


def _build_table(simulation: ActivitySimulation) -> pl.DataFrame:
    """Return one row per element or, with barcodes, per barcode."""
    source, number = simulation.counts.barcodes or simulation.counts, pl.int_range(1, pl.len() + 1)
    reads = [
        pl.Series(f"{material}{index + 1}", column)
        for material, matrix in (("dna", source.dna), ("rna", source.rna))
        for index, column in enumerate(matrix.T)
    ]
    rows = pl.DataFrame(
        {
            "label": np.where(simulation.is_control, "negative", "candidate"),
            "true_theta": simulation.theta,
            "true_log2_effect": np.log2(simulation.theta),
        }
    ).select(pl.format("element{}", number).alias("element"), pl.all())
    if not (barcodes := simulation.counts.barcodes):
        return rows.select("element", *reads, pl.exclude("element"))
    barcode = pl.format("barcode{}", number).alias("barcode")
    return rows[barcodes.element].select("element", barcode, *reads, pl.exclude("element"))
