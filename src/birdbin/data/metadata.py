"""How an input was interpreted."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from birdbin.results.summary import InputSummary


@dataclass(frozen=True)
class InputMetadata:
    """The provenance and interpretation of one input.

    Attributes
    ----------
    name, sha256
        The input's file name and checksum.
    layout
        The title of the detected layout.
    roles
        The role of each column.
    dropped
        Numbers of excluded rows or barcodes, by reason.
    notes
        Decisions of the reader that the user should know.
    sheet
        The workbook sheet that was read.
    companions
        The checksum of each companion file, by the option that named it.
    library_sizes
        The reads of each sample over all oligos, where those are not just the variants' reads.
    joined
        The metadata of the other inputs that were joined to this one.
    """

    name: str
    sha256: str
    layout: str
    roles: dict[str, str]
    dropped: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    sheet: str | None = None
    companions: dict[str, str] = field(default_factory=dict)
    library_sizes: dict[str, int] = field(default_factory=dict)
    joined: tuple[InputMetadata, ...] = ()

    def to_summary(self) -> InputSummary:
        """Return the entry of a summary's ``inputs``."""
        summary = InputSummary(
            name=self.name,
            sha256=self.sha256,
            layout=self.layout,
            roles=dict(self.roles),
            dropped=dict(self.dropped),
            notes=list(self.notes),
            sheet=self.sheet,
            companions=dict(self.companions),
        )
        if self.library_sizes:
            summary["library_sizes"] = dict(self.library_sizes)
        return summary


def summarize_inputs(metadata: Iterable[InputMetadata]) -> list[InputSummary]:
    """Return a summary's ``inputs``: one entry for each input, even if several datasets share it."""
    distinct = {id(item.notes): item for first in metadata for item in (first, *first.joined)}
    return [item.to_summary() for item in distinct.values()]
