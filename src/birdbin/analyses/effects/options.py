"""Options of the effects analysis."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from birdbin.analyses.options import MethodChoice
from birdbin.models.registry import EFFECT_METHODS
from birdbin.options.base import Names
from birdbin.options.columns import ReporterColumns
from birdbin.options.controls import NegativeControls
from birdbin.options.effects import EffectTest

if TYPE_CHECKING:
    EffectMethod = str
else:
    EffectMethod = Literal[tuple(EFFECT_METHODS)]


class ReporterOptions(ReporterColumns, EffectTest, MethodChoice):
    """The column roles, the method and its thresholds, and the annotations of variants."""

    method: EffectMethod = Field("bird", description="The statistical method.")
    controls: Names = Field([], description="Negative controls, as variant IDs or globs.")
    frequency_column: str | None = Field(
        None, description="A column of population allele frequencies, to test for enrichment among rare ones."
    )


class EffectsOptions(ReporterOptions, NegativeControls):
    """Those options, and the negative controls against which alleles are tested for activity."""
