"""The summary of a cohort analysis, with its diagnostics and methods. Its keys are stored."""

from collections.abc import Iterator

import polars as pl

from birdbin.analyses.individuals.tables import MatchedSiteSummary, describe_calls
from birdbin.formatting import format_count, format_list
from birdbin.models.npbin.hyperparameters import MIN_SITES
from birdbin.results.diagnostics import Diagnostic

_ABERRANT_OUTLIER_RATE = 0.1


class CohortSummary(MatchedSiteSummary):
    """The summary of ``analyze-cohort``. `pi0` is the estimated fraction of null sites."""

    individual_count: int
    pi0: float | None


def check_individuals(individuals: pl.DataFrame) -> Iterator[Diagnostic]:
    """Yield notes on the table ``individuals``."""
    checks = {
        "replicates": (pl.col("sample_count") > 1, "had several samples or columns, which were summed"),
        "empty": (pl.col("sites") == 0, "had no reads at a heterozygous site"),
        "few_sites": (
            pl.col("sites").is_between(1, MIN_SITES - 1),
            f"had fewer than {MIN_SITES} sites, too few to estimate reference bias, which may then be called",
        ),
        "outliers": (
            pl.col("outlier_rate") > _ABERRANT_OUTLIER_RATE,
            "had far more imbalanced sites than the others, and counted for less; check the genotypes",
        ),
    }
    for topic, (predicate, text) in checks.items():
        if len(names := individuals.filter(predicate)["individual"]):
            message = f"{format_count(len(names), 'individual')} {text}: {format_list(names, 10)}."
            yield Diagnostic(level="note", topic=topic, text=message)


def describe_cohort_calls(summary: CohortSummary) -> str:
    """Return the result as a sentence without its full stop."""
    return f"Across {summary['individual_count']:,} individuals, {describe_calls(summary, 'are imbalanced')}"


def describe_cohort_methods(summary: CohortSummary, software: str) -> str:
    """Return the methods paragraph."""
    copy_number = ", copy number" if summary["options"]["copy_number"] == "auto" else ""
    regions = (
        " Regions were tested for imbalance of either haplotype that recurs in some individuals."
        if summary["regions"]
        else ""
    )
    return (
        f"Allelic imbalance across individuals was analysed with {software}. Each individual's reference "
        f"bias{copy_number}, overdispersion and genotype errors were estimated with NPBin "
        f"(Zhang and Keleş 2018). Sites with reads in at least {summary['options']['min_individuals']} "
        "heterozygous individuals were tested for imbalance in a shared direction, by an empirical Bayes "
        "mixture in which each site's most extreme "
        f"individual was winsorized. Effects were pooled with random effects.{regions} "
        f"{describe_cohort_calls(summary)}."
    )
