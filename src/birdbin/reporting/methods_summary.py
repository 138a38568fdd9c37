"""A result's call counts, and its methods paragraph with references."""

from dataclasses import dataclass
from typing import Self, cast

from birdbin.analyses.registry import ANALYSES
from birdbin.reporting.invocation import Invocation, format_option_value
from birdbin.results.summary import InputSummary, Summary

_COUNT_LABELS = {
    "tested": "Tested",
    "up": "Up",
    "down": "Down",
    "no_effect": "No effect",
    "undecided": "Undecided",
}

# Every analysis states the first two itself, and the others change no call.
_UNLISTED_OPTIONS = ("method", "fdr", "keep_draws", "frequency_column")

REFERENCES = (
    "Majoros WH et al. (2020). Bayesian estimation of genetic regulatory effects in high-throughput reporter "
    "assays. Bioinformatics. doi:10.1093/bioinformatics/btz545",
    "Zhang Q, Keleş S (2018). An empirical Bayes test for allelic-imbalance detection in ChIP-seq. "
    "Biostatistics.",
)


@dataclass(frozen=True)
class MethodsSummary:
    """The text that describes a result. `call_counts` holds formatted counts by label."""

    call_counts: dict[str, str]
    paragraph: str
    inputs: list[InputSummary]
    references: tuple[str, ...] = REFERENCES

    @classmethod
    def from_summary(cls, summary: Summary) -> Self:
        """Describe the result that has `summary`."""
        counts = cast(dict[str, int | None], summary.get("counts", {}))
        call_counts = {
            label: f"{counts[key]:,}" for key, label in _COUNT_LABELS.items() if counts.get(key) is not None
        }
        software = (
            f"birdbin {summary['versions']['birdbin']}, which implements BIRD (Majoros et al. 2020) "
            "and NPBin (Zhang and Keleş 2018)"
        )
        analysis = ANALYSES[summary["job"]]
        paragraph = analysis.describe_methods(summary, software)
        return cls(
            call_counts,
            paragraph + (_describe_options(summary) if analysis.makes_calls else ""),
            summary["inputs"],
        )


def _describe_options(summary: Summary) -> str:
    """Return a sentence that lists the options that differ from their defaults; empty if none does."""
    settings = [
        f"{name} = {format_option_value(value)}"
        for name, value in Invocation.from_summary(summary).options.items()
        if name not in _UNLISTED_OPTIONS
    ]
    return f" Options had their default values, except for {'; '.join(settings)}." if settings else ""
