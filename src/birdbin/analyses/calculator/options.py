"""The questions that the calculator answers about a design."""

from typing import TYPE_CHECKING, Literal

from pydantic import AliasChoices, ValidationInfo, field_validator

from birdbin.analyses.studies.options import DesignOptions, PilotOptions
from birdbin.analyses.studies.registry import STUDIES, UNKNOWNS
from birdbin.options.base import Fdr
from birdbin.options.quantities import define_option

if TYPE_CHECKING:
    Unknown = str
else:
    Unknown = Literal[*UNKNOWNS]


class PowerQuestion(DesignOptions):
    """A design, with the false discovery rate and the prices."""

    fdr: Fdr = define_option(
        0.05, "False discovery rate", "fraction", "The false discovery rate at which calls are made."
    )
    site_assay: Literal["chip-seq", "atac-seq", "rna-seq", "amplicon"] = define_option(
        "chip-seq", "Assay", "", "Gives a typical fraction of reads on sites, for 100-base human reads."
    )
    on_site_fraction: float | None = define_option(
        None,
        "Reads on sites",
        "fraction",
        "The fraction of sequenced reads that cover a tested site, in place of site_assay. From a pilot: the "
        "sum of its counts over the reads sequenced.",
        ge=1e-9,
        le=1,
    )
    price_per_million_reads: float = define_option(
        2,
        "Price of reads",
        "per million reads",
        "The price of a million reads, in any currency.",
        ge=1e-6,
        le=1e9,
    )
    price_per_replicate: float = define_option(
        200,
        "Price of a replicate",
        "per replicate",
        "The price of one DNA or RNA replicate, without its sequencing.",
        ge=0,
        le=1e12,
    )


class SolveQuestion(PowerQuestion):
    """A design with one unknown, and a target power."""

    solve_for: Unknown = define_option(
        "reads",
        "Solve for",
        "",
        "The unknown: reads, dna_reads, rna_reads, replicates, the smallest effect, the lowest maf, the "
        "design of least cost, the best within the budget, or just the power. For reads, one given depth is "
        "held, and two give the ratio of DNA to RNA.",
        validation_alias=AliasChoices("solve_for", "for"),
    )
    power: float = define_option(
        0.8,
        "Target power",
        "fraction",
        "The fraction of true effects that should be called.",
        ge=0.01,
        le=0.999,
    )
    budget: float | None = define_option(
        None,
        "Budget",
        "currency",
        "The maximum cost, when solving for budget.",
        gt=0,
        le=1e15,
        validate_default=True,
    )

    @field_validator("solve_for")
    @classmethod
    def _check_unknown(cls, unknown: str, info: ValidationInfo) -> str:
        if kind := STUDIES.get(info.data.get("study", "")):
            if unknown not in kind.unknowns:
                raise ValueError(
                    f"the study {kind.name} is solved for {', '.join(kind.unknowns)}; not {unknown}"
                )
            if message := kind.get_unknown_error(unknown, info.data):
                raise ValueError(message)
        return unknown

    @field_validator("budget")
    @classmethod
    def _require_budget(cls, budget: float | None, info: ValidationInfo) -> float | None:
        if budget is None and info.data.get("solve_for") == "budget":
            raise ValueError("is required when solve_for is budget")
        return budget


class PowerOptions(PilotOptions, PowerQuestion):
    """The power of one design."""


class SolveOptions(PilotOptions, SolveQuestion):
    """The design that reaches a power."""
