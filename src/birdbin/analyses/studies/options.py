"""The options that describe a planned experiment."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator

from birdbin.analyses.studies.definition import StudyKind
from birdbin.analyses.studies.registry import STUDIES, list_studies
from birdbin.options.base import File, Options
from birdbin.options.columns import ReporterColumns, SiteColumns
from birdbin.options.pilots import PilotFit
from birdbin.options.quantities import (
    BarcodeCount,
    BarcodeSd,
    Concentration,
    Depth,
    Maf,
    NullShape,
    Proportion,
    Reads,
    ReplicateCount,
    Strength,
    Theta,
    define_option,
)

if TYPE_CHECKING:
    StudyName = str
else:
    StudyName = Literal[*STUDIES]

Heterozygosity = Annotated[float, Field(ge=0.001, le=1)]

ALTERNATIVE_OPTIONS = frozendict(
    log2_theta="theta", molecules="concentration", overdispersion="null_shape", on_site_fraction="site_assay"
)
"""Options that may be given in place of another."""


def _annotate_studies(schema: dict[str, Any]) -> None:
    """Add to each option from `define_option` the ``studies`` for which a form shows it."""
    for name, field_schema in schema["properties"].items():
        if "unit" in field_schema:
            field_schema["studies"] = list_studies(name)


class StudyOptions(Options):
    """The options that a simulation, a grid and the calculator all take as single values.

    An omitted option comes from the pilot or, without one, from the preset.
    """

    model_config = ConfigDict(json_schema_extra=_annotate_studies)

    study: StudyName = define_option(
        "effects",
        "Study",
        "",
        "The planned analysis: "
        + ", ".join(f"{name} ({kind.title.lower()})" for name, kind in STUDIES.items())
        + ".",
    )
    preset: Literal["paper", "tewhey2016", "lentimpra"] = define_option(
        "paper",
        "Preset",
        "",
        "Without a pilot, the published study that supplies the options left empty.",
    )
    pilot_fit: PilotFit = define_option(
        None, "Fitted pilot", "", "A pilot as an earlier answer describes it (JSON), in place of its file."
    )
    variants: int = define_option(
        6000,
        "Variants",
        "variants",
        "Variants or elements in the library, or heterozygous sites.",
        ge=1,
        le=10**8,
    )
    regulatory_fraction: Proportion = define_option(
        0.1,
        "Fraction with an effect",
        "fraction",
        "The fraction of variants that have the effect. The rest have none.",
    )
    theta_max: Theta | None = define_option(
        None,
        "Effects spread up to",
        "fold change",
        "Spread the effects from theta to this fold change, uniformly on a log scale.",
    )
    both_directions: bool = define_option(
        False, "Both directions", "", "Invert half of the effects, so that as many go down as up."
    )
    dna_replicates: ReplicateCount | None = define_option(
        None,
        "DNA replicates",
        "replicates",
        "Plasmid libraries prepared and sequenced. Left empty: 1, unless a pilot or preset says otherwise.",
    )
    dna_concentration: Concentration | None = define_option(
        None,
        "DNA concentration",
        "molecules per variant",
        "Plasmid molecules that one DNA replicate captures for a variant. Left empty: unlimited, unless a "
        "pilot or preset says otherwise.",
    )
    barcodes: BarcodeCount | None = define_option(
        None,
        "Barcodes",
        "barcodes per allele",
        "Barcodes of each allele, where the assay has them.",
    )
    barcode_sd: BarcodeSd | None = define_option(
        None,
        "Barcode noise",
        "log2",
        "The standard deviation of log2 activity between an allele's barcodes.",
    )
    control_count: int = define_option(
        200,
        "Negative controls",
        "elements",
        "Elements of the library that are known to be inactive; at most half of the inactive ones.",
        ge=0,
        le=10**6,
    )
    control_sd: BarcodeSd | None = define_option(
        None,
        "Spread of inactive elements",
        "log2",
        "The standard deviation of inactive elements' own log2 activities. Left empty: 0.1, unless a pilot "
        "or preset says otherwise.",
    )
    shared_dna: bool = define_option(
        True, "Shared DNA", "", "Both conditions use one DNA library, which then cancels."
    )

    @property
    def kind(self) -> StudyKind[Any, Any]:
        """The registry entry of `study`."""
        return STUDIES[self.study]

    @field_validator("*")
    @classmethod
    def _check_applicable(cls, value: Any, info: ValidationInfo) -> Any:
        """Reject an option that would be ignored."""
        name, study, fields = str(info.field_name), info.data.get("study"), cls.model_fields
        if (
            study is None
            or value is None
            or (name not in cls.list_file_options() and value == fields[name].default)
        ):
            return value
        if study not in list_studies(name):
            raise ValueError(f"does not apply when study is {study}")
        if (other := ALTERNATIVE_OPTIONS.get(name)) in info.data and info.data[other] != fields[
            other
        ].default:
            raise ValueError(f"give this or {other}, not both")
        if name == "pilot_fit" and value.assay != (expected := STUDIES[study].pilot_assay):
            raise ValueError(f"has the assay {value.assay}, but the study {study} expects {expected}")
        if name in ("pilot", "pilot_fit") and info.data.get("preset", "paper") != "paper":
            raise ValueError("give a pilot or a preset, not both")
        if name == "pilot" and info.data.get("pilot_fit"):
            raise ValueError("give this or pilot_fit, not both")
        return value


class DesignOptions(StudyOptions):
    """One experiment."""

    theta: Theta = define_option(
        1.5,
        "Effect",
        "fold change",
        "The alt allele's activity over the ref allele's, as a fold change; between conditions, the fold "
        "change of that; for activity, an element's fold change over an inactive one.",
    )
    log2_theta: float | None = define_option(
        None, "Effect", "log2", "The effect as log2, in place of theta.", ge=-10, le=10
    )
    maf: Maf | None = define_option(
        None,
        "Allele frequency",
        "fraction",
        "The alt allele's fraction of a variant's plasmids; 0.5 for synthesised pairs. Left empty: 0.1, "
        "unless a pilot or preset says otherwise.",
    )
    dna_reads: Reads | None = define_option(
        None,
        "DNA reads",
        "reads per variant",
        "DNA reads for each variant, summed over replicates. Left empty: 2,000, unless a pilot or preset "
        "says otherwise.",
    )
    rna_reads: Reads | None = define_option(
        None,
        "RNA reads",
        "reads per variant",
        "RNA reads for each variant, summed over a condition's replicates. Left empty: 2,000, unless a "
        "pilot or preset says otherwise.",
    )
    rna_replicates: ReplicateCount | None = define_option(
        None,
        "RNA replicates",
        "replicates",
        "Separate transfections in each condition. Left empty: 10, unless a pilot or preset says otherwise.",
    )
    concentration: Concentration | None = define_option(
        None,
        "Concentration",
        "molecules per variant",
        "About the number of RNA molecules that one replicate captures for a variant: fewer is noisier. "
        "Left empty: 125, unless a pilot or preset says otherwise.",
    )
    molecules: float | None = define_option(
        None,
        "Molecules captured",
        "molecules per replicate",
        "RNA molecules that one replicate captures over all variants, in place of concentration.",
        ge=1,
        le=1e15,
    )
    depth: Depth | None = define_option(
        None,
        "Depth",
        "reads per site",
        "Mean reads at a balanced site, both alleles together. Left empty: 30, unless a pilot says "
        "otherwise.",
    )
    individuals: ReplicateCount | None = define_option(
        None,
        "Individuals",
        "individuals",
        "Donors or cell lines. Left empty: 20 for a cohort, and 1 between conditions.",
    )
    heterozygosity: Heterozygosity = define_option(
        0.4,
        "Heterozygosity",
        "fraction",
        "The fraction of several individuals that are heterozygous at a site: twice maf × (1 − maf).",
    )
    replicates: ReplicateCount | None = define_option(
        None, "Replicates", "replicates", "Libraries of each individual in each condition. Left empty: 3."
    )
    null_fraction: Proportion | None = define_option(
        None,
        "Fraction balanced",
        "fraction",
        "The fraction of sites without imbalance (π₀). Left empty: 0.9, unless a pilot says otherwise.",
    )
    strength: Strength | None = define_option(
        None,
        "Size of imbalance",
        "fraction",
        "How far an imbalanced site's allele fraction lies from one half (d). Left empty: 0.3, unless a "
        "pilot says otherwise.",
    )
    null_shape: NullShape | None = define_option(
        None,
        "Null shape",
        "",
        "Balanced sites' allele fractions are Beta(α₀, α₀) with this α₀: lower is noisier. Left empty: 20, "
        "unless a pilot says otherwise.",
    )
    overdispersion: float | None = define_option(
        None,
        "Overdispersion",
        "correlation",
        "The beta-binomial ρ of balanced sites, 1 / (2α₀ + 1), in place of null_shape.",
        ge=1e-6,
        le=0.5,
    )

    @field_validator("molecules")
    @classmethod
    def _check_molecules(cls, molecules: float | None, info: ValidationInfo) -> float | None:
        if molecules is not None and molecules < (variants := info.data.get("variants", 0)):
            raise ValueError(
                f"{molecules:g} is less than variants, {variants:,}; "
                "for molecules per variant, give concentration"
            )
        return molecules


class PilotOptions(ReporterColumns, SiteColumns):
    """A pilot's file of counts, and the options for reading it."""

    pilot: File = define_option(
        None,
        "Pilot",
        "",
        "Counts from a pilot experiment, which supply the overdispersion and the abundances of the library.",
    )

    @model_validator(mode="after")
    def _require_pilot(self) -> Self:
        if self.pilot is None:
            for name, field in PilotOptions.model_fields.items():
                value = getattr(self, name)
                if value is not None and (name in self.list_file_options() or value != field.default):
                    raise ValueError(f"{name}: applies to the file of pilot, which was not given")
        return self
