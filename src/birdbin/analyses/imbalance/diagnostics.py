"""The diagnostics and the headline of an imbalance job."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import sqrt

from birdbin.analyses.diagnostics import (
    build_input_diagnostics,
    describe_untested_rows,
    format_headline,
    sort_by_severity,
)
from birdbin.analyses.imbalance.consistency import MIN_SHARED_SITES, PairConsistency
from birdbin.analyses.imbalance.summary import ImbalanceSummary, SampleSummary
from birdbin.formatting import format_count, format_list, format_percent
from birdbin.models.npbin.hyperparameters import MIN_SITES, AdaptiveEstimate, DensityEstimate
from birdbin.models.registry import IMBALANCE_METHODS
from birdbin.results.diagnostics import Diagnostic, Level

_MIN_REPORTED_INFLATION = 1.5  # where depths are alike, the prior alone gives about 1.3
_MESSAGES = {
    "nothing to test": "No heterozygous site of {} has enough reads to be tested.",
    "one allele": "Every site of {} lacks one allele, so it was not tested. Check that the sites are "
    "heterozygous in this individual, and that the two count columns are the right ones.",
    "genotypes": "One allele is nearly absent at {}, flagged in possible_genotype_error. {}",
    "homozygous sites": "One allele is nearly absent at {}, which is {:.0%} of those with enough reads. The "
    "input may contain homozygous sites, or another individual's genotypes: see possible_genotype_error.",
    "skewed regions": "Skewed regions contain {}, mainly on {}. Copy number and X inactivation cause such "
    "skew. Sites there are tested against their region's skew, and the table skewed_regions lists them.",
    "empty regions": "No region contains a tested site. Check that both files use the same chromosome names "
    "and the same assembly.",
    "regions": "Without positions any two sites may share reads, so a region is tested by its deepest site.",
    "background": "The method {} ignores the input's genomic fraction or dosage, so it may call copy number "
    "as imbalance. The method npbin uses them.",
    "method": "The binomial test ignores overdispersion, so on real data many of its calls are false.",
    "too few sites": "There are too few sites to estimate a null from: {} are needed. {} Analyse all of a "
    "sample's sites together if you can.",
    "null": "Most sites are far from their background, as happens with changes in copy number. A wide null "
    "was used, so few sites can be called. Give positions, a dosage or genomic DNA counts.",
    "filtered input": "The input has only sites with {} or more reads of each allele. The fit conditions on "
    "that filter.",
    "duplicate reads": "The counts have {:.1f} times the variance of independent reads, as duplicates "
    "would cause. {}",
    "fit": "An estimated {:.0%} of the sites are null. The fitted histogram of fractions differs from the "
    "observed one by {:.1%} of the sites.",
    "poor fit": "The fitted histogram of fractions differs from the observed one by {:.0%} of the sites. The "
    "model does not fit these counts, so the calls are unreliable.",
    "reference bias": "The null is centred on {:.1%} reference reads, and sites are tested against that.",
    "replicates": "The replicate {} has {}.",
    "swapped alleles": "Ref and alt seem to be swapped in {}, where allele fractions mirror the other "
    "replicates'. Pooling them cancels imbalance: check those columns and run again.",
    "unmatched replicates": "The replicates have almost no tested site in common. Check that they use the "
    "same site IDs.",
    "consistency": "The rank correlation of signed significance between {} is {}.",
}


def build_diagnostics(
    summary: ImbalanceSummary, estimates: Sequence[DensityEstimate | None]
) -> list[Diagnostic]:
    """Check the inputs, the study and each sample. `estimates` has one entry for each sample."""
    groups: dict[tuple[Level, str], list[tuple[str, Diagnostic]]] = defaultdict(list)
    for sample, estimate in zip(summary["samples"], estimates, strict=True):
        for diagnostic in _check_sample(summary, sample, estimate):
            groups[diagnostic["level"], diagnostic["topic"]].append((sample["name"], diagnostic))
    if len(summary["samples"]) > 1:
        by_sample = [diagnostic for group in groups.values() for diagnostic in _label_with_samples(group)]
    else:
        by_sample = [diagnostic for group in groups.values() for _, diagnostic in group]
    return sort_by_severity(*build_input_diagnostics(summary["inputs"]), *_check_study(summary), *by_sample)


def build_headline(summary: ImbalanceSummary) -> str:
    """State the result in one sentence. `summary` must already have its diagnostics."""
    counts, sample_count = summary["counts"], len(summary["samples"])
    if not counts["tested"]:
        return "No site could be tested. " + summary["findings"][0]["text"]
    text = f"{counts['called']:,} of {format_count(counts['tested'], 'tested site')}"
    if sample_count > 1:
        text += f" in {sample_count:,} samples"
    text += f" {'shows' if counts['called'] == 1 else 'show'} allelic imbalance"
    text += f" ({counts['up']:,} up, {counts['down']:,} down)"
    if regions := summary["regions"]:
        text += f", and {regions['called']:,} of {format_count(regions['tested'], 'region')},"
    text += f" at a false discovery rate of {format_percent(summary['options']['fdr'])}"
    return format_headline(text, summary["findings"])


def check_estimate(estimate: DensityEstimate, site_count: int) -> Iterator[Diagnostic]:
    """Yield the diagnostics of an `estimate` that was fitted to `site_count` sites."""
    if site_count < MIN_SITES:
        consequence = (
            "The null leans on a wide prior, so the calls are conservative."
            if isinstance(estimate, AdaptiveEstimate)
            else "This method has no fallback, so its calls are unreliable."
        )
        yield _build_diagnostic("problem", "too few sites", MIN_SITES, consequence)
    if not isinstance(estimate, AdaptiveEstimate):
        return
    if estimate.is_null_minority:
        yield _build_diagnostic("problem", "null")
    if estimate.min_allele_reads:
        yield _build_diagnostic("note", "filtered input", estimate.min_allele_reads)
    if estimate.variance_inflation < _MIN_REPORTED_INFLATION:
        return
    if estimate.discount > 1:
        advice = "The test allows for that. Removing any duplicates before counting would increase power."
        yield _build_diagnostic("note", "duplicate reads", estimate.variance_inflation, advice)
    else:
        advice = (
            "With discount_duplicates turned off, the q-values understate the false discovery rate, "
            "especially at shallow sites."
        )
        yield _build_diagnostic("problem", "duplicate reads", estimate.variance_inflation, advice)


def _label_with_samples(group: list[tuple[str, Diagnostic]]) -> list[Diagnostic]:
    """Prefix the diagnostics of one topic with their sample names. Merge those of more than two samples."""
    texts = [f"{name}: {diagnostic['text']}" for name, diagnostic in group]
    other_names = list(dict.fromkeys(name for name, _ in group))[1:]
    if len(other_names) > 1:
        texts = [f"{texts[0]} Likewise for {format_list(other_names)}."]
    return [group[0][1] | {"text": text} for text in texts]


def _check_study(summary: ImbalanceSummary) -> Iterator[Diagnostic]:
    counts, regions, skewed = summary["counts"], summary["regions"], summary["skewed_regions"]
    if counts["tested"] < counts["sites"]:
        yield Diagnostic(
            level="note", topic="untested", text=describe_untested_rows(counts["statuses"], "site")
        )
    if skewed and skewed["regions"]:
        sites, chromosomes = format_count(skewed["sites"], "site"), format_list(skewed["chromosomes"][:3])
        yield _build_diagnostic("note", "skewed regions", sites, chromosomes)
    if regions and counts["tested"] and not regions["tested"]:
        yield _build_diagnostic("problem", "empty regions")
    if regions and not all(sample["has_positions"] for sample in summary["samples"]):
        yield _build_diagnostic("note", "regions")
    if IMBALANCE_METHODS[summary["method"]["name"]].ignores_overdispersion:
        yield _build_diagnostic("note", "method")
    yield from _report_consistency(
        [pair for pair in summary["consistency"] if pair["sample"] is None], "samples"
    )


def _check_sample(
    summary: ImbalanceSummary, sample: SampleSummary, estimate: DensityEstimate | None
) -> Iterator[Diagnostic]:
    counts, method = sample["counts"], summary["method"]["name"]
    if not (tested := counts["tested"]):
        lacks_allele = counts["statuses"].keys() & {"one_allele_only", "likely_homozygous"}
        topic = "one allele" if lacks_allele else "nothing to test"
        yield _build_diagnostic("problem", topic, sample["name"])
        return
    if estimate:
        yield from check_estimate(estimate, tested)
    errors, excluded = counts["possible_genotype_errors"], counts["statuses"].get("likely_homozygous", 0)
    flagged = format_count(errors, "site")
    if errors >= max(10, 0.15 * (tested + excluded)):
        yield _build_diagnostic("problem", "homozygous sites", flagged, errors / (tested + excluded))
    elif errors:
        outcome = (
            f"Of those, {excluded:,} had the status likely_homozygous." if excluded else "All were tested."
        )
        yield _build_diagnostic("note", "genotypes", flagged, outcome)
    if sample["has_background"] and not IMBALANCE_METHODS[method].is_adaptive:
        yield _build_diagnostic("problem", "background", method)
    if estimate and tested >= MIN_SITES:
        if sample["misfit"] > 0.1 + 2 / sqrt(tested):  # the second term allows for sampling error
            yield _build_diagnostic("problem", "poor fit", sample["misfit"])
        else:
            yield _build_diagnostic("ok", "fit", estimate.pi0, sample["misfit"])
        if abs(bias := sample.get("reference_bias", 0)) >= 0.01:
            yield _build_diagnostic("note", "reference bias", 0.5 + bias)
    pairs = [pair for pair in summary["consistency"] if pair["sample"] == sample["name"]]
    yield from _check_replicates(sample, pairs)


def _check_replicates(sample: SampleSummary, pairs: list[PairConsistency]) -> Iterator[Diagnostic]:
    for replicate in sample["replicates"]:
        if not replicate["tested"]:
            reason = "no site that can be tested alone" if replicate["reads"] else "no reads"
            yield _build_diagnostic("note", "replicates", replicate["name"], reason)
    anticorrelated = Counter(
        name
        for pair in pairs
        if (correlation := pair["fraction_correlation"]) and correlation < -0.02 - 3 / sqrt(pair["sites"])
        for name in (pair["first"], pair["second"])
    )
    if anticorrelated:
        names = [name for name, count in anticorrelated.items() if count == max(anticorrelated.values())]
        yield _build_diagnostic("problem", "swapped alleles", " or ".join(names))
    covered_count = sum(replicate["tested"] >= MIN_SITES for replicate in sample["replicates"])
    if covered_count > 1 and max(pair["sites"] for pair in pairs) < MIN_SHARED_SITES:
        yield _build_diagnostic("problem", "unmatched replicates")
    yield from _report_consistency(pairs, "replicates")


def _report_consistency(pairs: list[PairConsistency], plural_noun: str) -> Iterator[Diagnostic]:
    if values := [pair["rank_correlation"] for pair in pairs if pair["rank_correlation"] is not None]:
        span = f"{min(values):.2f} to {max(values):.2f}" if len(values) > 1 else f"{values[0]:.2f}"
        yield _build_diagnostic("ok", "consistency", plural_noun, span)


def _build_diagnostic(level: Level, topic: str, *values: object) -> Diagnostic:
    return Diagnostic(level=level, topic=topic, text=_MESSAGES[topic].format(*values))
