"""Options of the comparison of imbalance between conditions."""

from pydantic import Field

from birdbin.analyses.individuals.options import MatchedSiteOptions
from birdbin.options.base import Names
from birdbin.options.design import ContrastOptions


class CompareImbalanceOptions(ContrastOptions, MatchedSiteOptions):
    """The options of ``compare-imbalance``."""

    control: Names = Field([], description="The control's condition, samples or files; globs work.")
    treated: Names = Field([], description="The treated condition, samples or files; globs work.")
    control_file_count: int | None = Field(
        None, ge=1, le=999, description="The first so many files are the control, and the others the treated."
    )
