"""The options that ``analyze-cohort`` and ``compare-imbalance`` share."""

from typing import Literal

from pydantic import Field

from birdbin.options.base import Fdr, File
from birdbin.options.columns import SiteColumns
from birdbin.options.imbalance import ImbalanceTest


class MatchedSiteOptions(SiteColumns):
    """Options for sites that are matched across samples."""

    fdr: Fdr = 0.05
    copy_number: Literal["auto", "diploid"] = Field(
        "auto", description=ImbalanceTest.model_fields["copy_number"].description
    )
    regions: File = Field(None, description="A BED file of genes or peaks, each of which gets one call.")

    def to_null_options(self) -> ImbalanceTest:
        """Return the options with which backgrounds are estimated."""
        return ImbalanceTest(copy_number=self.copy_number)
