"""Whether the reads of a sample fit the genotypes of its individual."""

from collections.abc import Sequence
from math import sqrt

import polars as pl

from birdbin.counting.variants import SITE_KEY
from birdbin.results.diagnostics import Diagnostic

# Under Hardy-Weinberg equilibrium with a neutral frequency spectrum, an unrelated sample has 25% ref reads at
# an individual's homozygous alt sites, and a parent 12.5%. Errors of sequencing and genotyping give about 1%.
_MAX_DISCORDANCE = 0.05
# An unrelated sample is homozygous at two thirds of an individual's heterozygous sites, and a parent at half.
_MAX_MONOALLELIC_FRACTION = 0.25
_MIN_DEPTH = 10  # A balanced heterozygote shows one allele in 0.2% of sites with this many reads.
_DEPTH = pl.col("ref_count") + pl.col("alt_count")


def measure_discordance(counts: pl.DataFrame, markers: pl.DataFrame) -> dict[int, pl.Series]:
    """Return the ref fraction of `counts` at the covered `markers` of each individual, by its index."""
    covered = markers.join(counts.filter(_DEPTH > 0), on=SITE_KEY)
    groups = covered.select("sample_index", fraction=pl.col("ref_count") / _DEPTH).group_by("sample_index")
    return {index: group["fraction"] for (index,), group in groups}


def check_concordance(
    sample: str,
    index: int,
    individuals: Sequence[str],
    discordance: dict[int, pl.Series],
    sites: pl.DataFrame,
) -> Diagnostic | None:
    """Return a problem if `sample` does not fit the individual `index`.

    Parameters
    ----------
    sample, index, individuals
        The sample's name, its individual's index, and the names of all individuals that were read.
    discordance
        The result of `measure_discordance`.
    sites
        The sample's counts at the individual's heterozygous sites.
    """
    is_monoallelic = sites.filter(_DEPTH >= _MIN_DEPTH).select(
        pl.min_horizontal("ref_count", "alt_count") == 0
    )
    monoallelic, own = is_monoallelic.to_series(), discordance.get(index, pl.Series(dtype=pl.Float64))
    if _is_above_limit(own, _MAX_DISCORDANCE):
        evidence = (
            f"{own.sum() / len(own):.0%} of reads at {len(own):,} homozygous sites have the other allele"
        )
    elif _is_above_limit(monoallelic, _MAX_MONOALLELIC_FRACTION):
        evidence = (
            f"{monoallelic.sum():,} of {len(monoallelic):,} well-covered heterozygous sites show one allele"
        )
    else:
        return None
    fitting = [
        individuals[other]
        for other, fractions in sorted(discordance.items())
        if other != index
        and len(fractions) >= 1 / _MAX_DISCORDANCE
        and fractions.sum() < _MAX_DISCORDANCE * len(fractions)
    ]
    advice = (
        f"It fits {fitting[0]}: correct `individual` in the sample sheet."
        if len(fitting) == 1
        else "Check for a sample swap, contamination, or another genome assembly."
    )
    text = f"{sample} does not fit the genotypes of {individuals[index]}: {evidence}. {advice}"
    return Diagnostic(level="problem", topic="genotypes", text=text)


def _is_above_limit(fractions: pl.Series, limit: float) -> bool:
    """Return whether the mean of `fractions` is above `limit` by three binomial standard errors."""
    return float(fractions.sum()) > limit * len(fractions) + 3 * sqrt(limit * (1 - limit) * len(fractions))
