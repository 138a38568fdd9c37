"""Options of the allelic imbalance job."""

from typing import Literal

from pydantic import Field

from birdbin.options.base import Fdr, Options


class ImbalanceTest(Options):
    """The options that an imbalance method receives."""

    method: str = Field("npbin", description="The statistical method.")
    fdr: Fdr = 0.05
    min_reads: int = Field(5, ge=1, le=10**9, description="Sites with fewer reads are not tested.")
    intervals: int | None = Field(
        None,
        ge=4,
        le=200,
        description="The resolution of the fitted density. By default 28 for npbin, and 10 for the others.",
    )
    discount_duplicates: bool = Field(
        True, description="Estimate technical overdispersion, as from duplicate reads, and allow for it."
    )
    copy_number: Literal["auto", "diploid"] = Field(
        "auto",
        description="auto estimates copy number from positions. diploid does not, so long imbalanced "
        "domains are called.",
    )
