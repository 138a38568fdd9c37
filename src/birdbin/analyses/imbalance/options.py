"""Options of the imbalance analysis."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from birdbin.analyses.options import MethodChoice
from birdbin.models.registry import IMBALANCE_METHODS
from birdbin.options.base import File
from birdbin.options.columns import SiteColumns
from birdbin.options.imbalance import ImbalanceTest

if TYPE_CHECKING:
    ImbalanceMethod = str
else:
    ImbalanceMethod = Literal[
        tuple(name for name, method in IMBALANCE_METHODS.items() if not method.requires_truth)
    ]


class ImbalanceOptions(SiteColumns, ImbalanceTest, MethodChoice):
    """The options of ``imbalance``."""

    method: ImbalanceMethod = Field("npbin", description="The statistical method.")
    combine: bool = Field(
        False, description="The samples or files are replicates of one individual: pool them."
    )
    regions: File = Field(None, description="A BED file of genes or peaks, each of which gets one call.")
