"""A pilot experiment reduced to what planning needs. Its versioned JSON form is stored in users' URLs."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator
from pydantic_core import from_json

from birdbin.options.base import Options
from birdbin.options.quantities import (
    MAX_REPLICATES,
    BarcodeCount,
    BarcodeSd,
    NullShape,
    Proportion,
    Strength,
)

MAX_STRATA = 256

Ratio = Annotated[float, Field(ge=1e-6, le=1e6)]
Frequency = Annotated[float, Field(ge=1e-9, le=1 - 1e-9)]


class PilotMaterial(Options):
    """The DNA or RNA libraries of a reporter assay."""

    reads: float = Field(gt=0, le=1e12, description="Mean reads per variant, summed over replicates.")
    replicate_shares: list[Ratio] = Field(min_length=1, max_length=MAX_REPLICATES)
    abundance: list[Ratio] = Field(
        min_length=1, max_length=MAX_STRATA, description="Reads of each stratum of variants, over the mean."
    )
    concentration: list[Annotated[float, Field(ge=1e-6, le=1e12)]] | None = Field(
        None, max_length=MAX_STRATA, description="Of each stratum. Null means binomial noise."
    )


class ReporterPilot(Options):
    """A reporter assay, as equally frequent strata of variants."""

    version: Literal[1] = 1
    assay: Literal["reporter"] = "reporter"
    dna: PilotMaterial
    rna: PilotMaterial
    frequencies: list[Frequency] = Field(max_length=MAX_STRATA, description="Of each stratum's alt allele.")
    barcodes: BarcodeCount | None = None
    barcode_sd: BarcodeSd | None = None
    barcode_variances: list[Ratio] | None = Field(
        None, max_length=MAX_STRATA, description="The variance that barcodes add to ln θ in each stratum."
    )
    barcode_df: float | None = Field(None, ge=1, description="Of the Student's t error from summed barcodes.")

    @model_validator(mode="after")
    def _check_stratum_counts(self) -> Self:
        dna, rna = self.dna, self.rna
        lists = (
            self.frequencies,
            dna.abundance,
            dna.concentration,
            rna.abundance,
            rna.concentration,
            self.barcode_variances,
        )
        if len(lengths := {len(values) for values in lists if values is not None}) > 1:
            raise ValueError(f"abundance, concentration and frequencies differ in length: {sorted(lengths)}")
        return self


class ActivityPilot(ReporterPilot):
    """A reporter assay as strata of elements, with the standard deviation of inactive ones in log2."""

    assay: Literal["activity"] = "activity"  # type: ignore[assignment]
    control_sd: BarcodeSd


class SitePilot(Options):
    """Heterozygous sites, as equally frequent strata of depth."""

    version: Literal[1] = 1
    assay: Literal["sites"] = "sites"
    depth: float = Field(gt=0, le=1e12, description="Mean reads of a balanced site.")
    abundance: list[Ratio] = Field(min_length=1, max_length=MAX_STRATA)
    null_fraction: Proportion
    null_shape: NullShape
    strength: Strength


Pilot = ReporterPilot | ActivityPilot | SitePilot


def _parse_pilot(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(from_json(value) if isinstance(value, str) else value)
    except ValueError:
        raise ValueError("is not the pilot_fit of an earlier answer; it may have been truncated") from None


PilotFit = Annotated[Annotated[Pilot, Field(discriminator="assay")] | None, WrapValidator(_parse_pilot)]
"""A pilot, as an object or as JSON text."""
