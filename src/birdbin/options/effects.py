"""Options of the reporter assay methods."""

from typing import Literal

from pydantic import Field

from birdbin.options.base import Fdr, Options, Seed


class EffectTest(Options):
    """The options that a reporter assay method receives."""

    method: str = Field("bird", description="The statistical method.")
    fdr: Fdr = 0.05
    min_effect: float = Field(1, ge=1, le=1000, description="Calls test against a fold change beyond this.")
    regulatory_effect: float = Field(
        1.25, ge=1, le=1000, description="The fold change (λ) beyond which an effect counts as regulatory."
    )
    barcodes: Literal["auto", "none"] = Field(
        "auto", description="none declares an assay without barcodes, such as STARR-seq."
    )
    center: Literal["auto", "none"] = Field(
        "auto", description="auto centres effects on the controls, or removes a small library-wide shift."
    )
    threshold: float = Field(
        0.99, ge=0.5, lt=1, description="The posterior probability at which the published methods call."
    )
    seed: Seed = 0
    draws: int = Field(1000, ge=100, le=100_000, description="Draws kept for each variant by bird-mcmc.")
    keep_draws: bool = Field(False, description="Keep the draws of bird-mcmc, as the table `draws`.")
