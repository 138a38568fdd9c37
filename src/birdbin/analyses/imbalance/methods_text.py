"""The methods paragraph of an imbalance analysis."""

from birdbin.analyses.imbalance.summary import ImbalanceSummary
from birdbin.analyses.methods_text import describe_call_counts, describe_method_choice


def describe_imbalance_methods(summary: ImbalanceSummary, software: str) -> str:
    """Return the paragraph, in which `software` is the citation of birdbin."""
    options, counts = summary["options"], summary["counts"]
    return " ".join(
        [
            f"Heterozygous sites with at least {options['min_reads']} reads were tested for imbalance "
            f"with {software}.",
            describe_method_choice(options["method"]),
            describe_call_counts(
                tested=counts["tested"],
                up=counts["up"],
                down=counts["down"],
                plural_noun="sites",
                rule=f"q ≤ {options['fdr']:g}",
            ),
        ]
    )
