"""Diagnostics and headline text that all analyses share."""

from collections.abc import Iterator, Mapping, Sequence

from birdbin.formatting import format_count
from birdbin.results.diagnostics import Diagnostic
from birdbin.results.summary import InputSummary

_STATUS_DESCRIPTIONS = {
    "no_dna_reads": "with no DNA reads",
    "no_rna_reads": "with no RNA reads",
    "one_allele_only": "with reads of one allele only",
    "too_few_reads": "with too few reads",
    "too_few_individuals": "with reads in too few individuals",
    "duplicate": "repeating an earlier row",
    "conflicting_repeat": "listed twice with different counts",
    "missing_counts": "with counts missing",
    "filtered": "failing the VCF's FILTER or FT",
    "likely_homozygous": "more likely homozygous than not",
    "no_genotype": "without a genotype",
}


def sort_by_severity(*diagnostics: Diagnostic) -> list[Diagnostic]:
    """Return `diagnostics` with problems first, then notes. The sort is stable."""
    return sorted(diagnostics, key=lambda diagnostic: ("problem", "note", "ok").index(diagnostic["level"]))


def build_input_diagnostics(inputs: Sequence[InputSummary]) -> Iterator[Diagnostic]:
    """Yield the reader's notes and exclusions for each of `inputs`."""
    for source in inputs:
        prefix = f"{source['name']}: " if len(inputs) > 1 else ""
        dropped = [f"Left out: {count:,} {reason}." for reason, count in source["dropped"].items() if count]
        for text in (*source["notes"], *dropped):
            yield Diagnostic(level="note", topic="input", text=prefix + text)


def describe_untested_rows(statuses: Mapping[str, int], noun: str) -> str:
    """Return a sentence that counts the rows of each status but ``ok``. `noun` names one row."""
    reasons = (
        f"{format_count(row_count, noun)} {_STATUS_DESCRIPTIONS.get(status, status.replace('_', ' '))}"
        for status, row_count in statuses.items()
        if status != "ok"
    )
    return f"Not tested: {', '.join(reasons)}."


def format_headline(claim: str, diagnostics: Sequence[Diagnostic]) -> str:
    """Return `claim` as a sentence that also counts the problems among `diagnostics`."""
    if count := sum(diagnostic["level"] == "problem" for diagnostic in diagnostics):
        claim += f", but the checks found {'a problem' if count == 1 else f'{count} problems'}"
    return claim + "."
