"""NPBin on public data: against the authors' R code, between assays and replicates, and with aneuploidy."""

import argparse
import sys
from collections.abc import Iterator

import numpy as np
import polars as pl

import birdbin
from birdbin.io.sites.reader import read_sites
from birdbin.options.columns import SiteColumns
from validation.imbalance_ablations import ABLATIONS, FULL_MODEL, Variant
from validation.report import get_shared_path, print_table, report_targets

ASSAYS = ("ctcf", "dnase", "atac")
MIN_AGREEMENT = {("dnase", "atac"): 0.78, ("atac", "dnase"): 0.85}
CALLED = pl.col("call") != "none"

Targets = dict[str, bool]


def main() -> int:
    """Print the tables, and return 1 if a target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ablate", action="store_true", help="print only the ablation table")
    if parser.parse_args().ablate:
        header = ["Removed", "CTCF calls", "ATAC agreement", "Abl1 opposite", "K562, highest rate"]
        print_table(
            "Ablations", header, ([name, *_measure_variant(each)] for name, each in ABLATIONS.items())
        )
        return 0
    targets: Targets = {}
    header = ["Data", "Calls", "R's calls", "Jaccard"]
    print_table("npbin-published against the authors' R code", header, _compare_with_r(targets))
    header = ["Data", "Published calls", "Calls", "With motif", "Against", "Inflation", "Other assay agrees"]
    print_table("GM12878 autosomes", header, _evaluate_diploid(targets))
    print_table("Other samples", ["Measure", "Value"], _evaluate_other_samples(targets))
    return report_targets(targets)


def _read_table(name: str) -> pl.DataFrame:
    return pl.read_csv(get_shared_path(name), separator="\t", infer_schema=False)


def _read_autosomes(assay: str) -> pl.DataFrame:
    return _read_table(f"data/npbin/data_{assay}.txt").filter(pl.col("chr") != "chrX")


def _compare_with_r(targets: Targets) -> Iterator[list[object]]:
    for assay in ASSAYS:
        table = birdbin.imbalance(
            get_shared_path(f"data/npbin/data_{assay}.txt"), method="npbin-published"
        ).table
        reference = _read_table(f"reference/npbin_{assay}.tsv").cast(
            {"m": pl.Int64, "xm": pl.Int64, "fdr": pl.Float64}
        )
        both = table.join(reference, left_on=["total_reads", "allele_reads"], right_on=["m", "xm"])
        calls, r_calls = both.select(CALLED, pl.col("fdr") <= 0.05)
        jaccard = (calls & r_calls).sum() / (calls | r_calls).sum()
        targets[f"Jaccard with R on {assay}"] = jaccard >= 0.98
        yield [assay, calls.sum(), r_calls.sum(), jaccard]


def _call_sites(sites: pl.DataFrame, variant: Variant = FULL_MODEL) -> pl.DataFrame:
    """Add ``direction`` (+1, −1, or 0 without a call) and ``null_fraction`` to `sites`."""
    counts = read_sites(sites, SiteColumns()).counts
    tested = counts.reads.total.sum(1) >= variant.options.min_reads
    columns = variant.call_sites(counts.take(tested))
    return sites.filter(tested).with_columns(direction=columns["call"], null_fraction=columns["background"])


def _evaluate_diploid(targets: Targets) -> Iterator[list[object]]:
    for assay in ASSAYS:
        sites = _read_autosomes(assay)
        published = birdbin.imbalance(sites, method="npbin-published").summary["counts"]["called"]
        result = birdbin.imbalance(sites)
        calls = result.table.filter(CALLED)
        agree, against = ((calls[label] == "TRUE").sum() for label in ("potential_TP", "potential_FP"))
        agreement = "–"
        if assay == "ctcf":
            targets["calls on CTCF"] = len(calls) >= 1.1 * published
            targets["calls against the motif on CTCF"] = against <= 2
        for (first, other), minimum in MIN_AGREEMENT.items():
            if first == assay:
                same = _compare_directions(assay, other)
                targets[f"agreement of {assay} calls with {other}"] = same.mean() >= minimum
                agreement = f"{same.sum()} of {len(same)} ({same.mean():.0%})"
        inflation = f"{result.summary['samples'][0]['noise_inflation']:.2f}"
        yield [assay, published, len(calls), agree, against, inflation, agreement]


def _compare_directions(assay: str, other: str, variant: Variant = FULL_MODEL) -> pl.Series:
    """Return, for each call in `assay` that `other` covers, whether its direction is the same there."""
    excess = (2 * pl.col("xm").cast(pl.Int64) - pl.col("m").cast(pl.Int64)).sign()
    signs = _read_autosomes(other).select("chr", "location", sign=excess)
    both = _call_sites(_read_autosomes(assay), variant).join(signs, on=["chr", "location"])
    products = both["direction"] * both["sign"]
    return products.filter(products != 0) > 0


def _compare_replicates(variant: Variant = FULL_MODEL) -> tuple[int, int]:
    """Count the genes that Abl1's replicates, analysed apart, call in the same and in opposite directions."""
    genes = _read_table("data/npbin/abelson_2clones_2reps.tsv.gz")
    first, second = (
        _call_sites(genes.select("ID", ref_count=f"Abl1_{name}_ref", alt_count=f"Abl1_{name}_alt"), variant)
        for name in ("rep1", "rep2")
    )
    products = first.join(second, on="ID").select(pl.col("direction") * pl.col("direction_right")).to_series()
    return int((products > 0).sum()), int((products < 0).sum())


def _evaluate_hidden_dosage(variant: Variant = FULL_MODEL) -> tuple[float, float]:
    """Return K562's highest call rate at a dosage, and the correlation of its background with the dosage."""
    known = _read_table("data/npbin/k562_dnase.bed")
    table, dosage = _call_sites(known.drop("BAD"), variant), known["BAD"].cast(pl.Float64).to_numpy()
    called, major = table["direction"].to_numpy() != 0, (table["null_fraction"] - 0.5).abs()
    rates = [called[dosage == level].mean() for level in np.unique(dosage)]
    return float(max(rates)), float(np.corrcoef(major, dosage / (1 + dosage))[0, 1])


def _evaluate_other_samples(targets: Targets) -> Iterator[list[object]]:
    same, opposite = _compare_replicates()
    targets |= {"Abl1's calls that agree": same >= 1_000, "Abl1's opposite calls": opposite <= 5}
    yield ["Abl1's replicates, analysed apart: same call, opposite calls", f"{same:,}, {opposite}"]
    rate, correlation = _evaluate_hidden_dosage()
    targets["K562's calls at each dosage"] = rate < 0.05
    yield ["K562, dosage hidden: highest call rate at any dosage", f"{rate:.1%}"]
    yield ["K562: correlation of the background with the dosage's", f"{correlation:.2f}"]

    sites = _read_table("data/npbin/faire_t47d.tsv")
    skewed = (sites["RAF"].cast(pl.Float64) - 0.5).abs() > 0.1
    tables = (birdbin.imbalance(sites, method=method).table for method in ("npbin", "npbin-published"))
    calls = ", ".join(str(table.filter(CALLED, skewed).height) for table in tables)
    yield [f"T-47D: calls at the {skewed.sum()} sites with skewed DNA, default and published", calls]
    table = birdbin.imbalance(get_shared_path("data/npbin/wasp_h3k27ac_10yri.tsv.gz")).table.filter(CALLED)
    flagged = table["possible_genotype_error"].sum()
    yield ["H3K27ac in 10 individuals: calls, and those that lack an allele", f"{len(table)}, {flagged}"]


def _measure_variant(variant: Variant) -> list[object]:
    return [
        (_call_sites(_read_autosomes("ctcf"), variant)["direction"] != 0).sum(),
        f"{_compare_directions('atac', 'dnase', variant).mean():.0%}",
        _compare_replicates(variant)[1],
        f"{_evaluate_hidden_dosage(variant)[0]:.1%}",
    ]


if __name__ == "__main__":
    sys.exit(main())
