"""Options of the cohort analysis."""

from pydantic import Field

from birdbin.analyses.individuals.options import MatchedSiteOptions


class CohortOptions(MatchedSiteOptions):
    """The options of ``analyze-cohort``."""

    min_individuals: int = Field(
        2,
        ge=2,
        le=2000,
        description="Sites and regions with reads in fewer heterozygous individuals are not tested.",
    )
