"""Options of the compare analysis."""

from pydantic import Field

from birdbin.analyses.effects.options import ReporterOptions
from birdbin.options.base import Names
from birdbin.options.design import ContrastOptions


class CompareOptions(ReporterOptions, ContrastOptions):
    """The options of ``effects``, the assignment of one table's RNA samples to conditions, and a design."""

    control: Names = Field(
        [], description="With one table: the control's condition or RNA samples; globs work."
    )
    treated: Names = Field(
        [], description="With one table: the treated conditions or RNA samples; globs work."
    )

    @property
    def rna_hints(self) -> list[str]:
        """Patterns that the reader treats as names of RNA samples."""
        return [*self.control, *self.treated]
