"""Check donor pools beside the Cochran-Mantel-Haenszel test, and interactions of additive haplotypes.

python -m validation.designs
"""

import sys

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtr

import birdbin
from birdbin.numerics.fdr import adjust_benjamini_hochberg
from validation.report import get_shared_path, print_table, report_targets

POOL_SCENARIOS = {
    "12 pools, binomial": {},
    "12 shallow pools, binomial": {"depth": 30},
    "3 pools, binomial": {"pool_count": 3},
    "12 pools, concentration 100": {"concentration": 100},
    "3 deep pools, concentration 30": {"pool_count": 3, "depth": 1000, "concentration": 30},
    "12 pools whose effects differ, SD 0.3": {"pool_sd": 0.3},
}
FDR = 0.05


def simulate_pools(seed, variant_count=2000, pool_count=12, depth=150, concentration=None, pool_sd=0.0):
    """Return counts, their sample sheet, the true log effects, and the reads by (material, allele, pool)."""
    rng, shape = np.random.default_rng(seed), (variant_count, pool_count)
    effects = (
        (rng.random(variant_count) < 0.1)
        * rng.choice([-1, 1], variant_count)
        * rng.uniform(0.2, 1, variant_count)
    )
    # Five donors in each pool, so a rare allele is absent from many.
    frequencies = rng.binomial(10, rng.uniform(0.02, 0.5, (variant_count, 1)), shape).clip(0, 9) / 10
    log_odds = logit(frequencies) + effects[:, None] + rng.normal(0, pool_sd, shape)
    abundance, reads = rng.lognormal(0, 0.7, (variant_count, 1)), []
    for fraction in (frequencies, expit(log_odds)):
        if concentration:
            fraction = rng.beta(concentration * fraction + 1e-9, concentration * (1 - fraction))
        totals = rng.poisson(depth * abundance * rng.lognormal(0, 0.7, pool_count))
        alt = rng.binomial(totals, fraction)
        reads.append([totals - alt, alt])
    columns, sheet = {"variant": [f"v{index}" for index in range(variant_count)]}, []
    for material, (ref, alt) in zip(("dna", "rna"), reads, strict=True):
        for pool in range(pool_count):
            columns |= {f"{material}{pool}_ref": ref[:, pool], f"{material}{pool}_alt": alt[:, pool]}
            sheet.append({"sample": f"{material}{pool}", "material": material, "pool": f"pool{pool}"})
    return pl.DataFrame(columns), pl.DataFrame(sheet), effects, np.array(reads, float)


def call_cochran_mantel_haenszel(reads):
    """Return the direction of each variant that the test calls, without a continuity correction."""
    (dna, rna), (ref, alt), total = reads.sum(1), reads.sum(0), np.maximum(reads.sum((0, 1)), 2)
    variance = (dna * rna * ref * alt / (total**2 * (total - 1))).sum(1)
    z_scores = (reads[1, 1] - rna * alt / total).sum(1) / np.sqrt(np.maximum(variance, 1e-9))
    return np.sign(z_scores) * (adjust_benjamini_hochberg(2 * ndtr(-np.abs(z_scores))) <= FDR)


def score_pools(seed, **scenario):
    """Return the true calls and the false discovery proportion of birdbin, and then of the other test."""
    counts, sheet, effects, reads = simulate_pools(seed, **scenario)
    calls = birdbin.effects(counts, sample_sheet=sheet, barcodes="none").table["call"]
    directions = calls.replace_strict({"up": 1, "down": -1}, default=0).fill_null(0).to_numpy()
    scores = []
    for called in (directions, call_cochran_mantel_haenszel(reads)):
        true_count = np.sum(called * effects > 0)
        scores += [true_count, 1 - true_count / np.count_nonzero(called) if called.any() else 0]
    return scores


def partition_haplotypes(barcodes, variant_count, seed):
    """Split each oligo's barcodes among a reference, single variants and their additive haplotype."""
    rng, construct_count = np.random.default_rng(seed), variant_count + 2
    barcodes = barcodes.filter(pl.len().over("oligo") >= 3 * construct_count).sample(
        fraction=1, shuffle=True, seed=seed
    )
    oligos = barcodes["oligo"].unique(maintain_order=True)
    index = barcodes["oligo"].replace_strict(oligos, range(len(oligos))).to_numpy()
    construct = barcodes.select(pl.int_range(pl.len()).over("oligo") % construct_count).to_series().to_numpy()
    effects = rng.normal(0, 0.4, (len(oligos), variant_count))
    log_activity = np.column_stack([np.zeros(len(oligos)), effects, effects.sum(1)])
    retained = np.exp(log_activity - log_activity.max(1, keepdims=True))[index, construct]
    counts = barcodes.with_columns(
        pl.format("{}_{}", "oligo", pl.Series(construct)).alias("oligo"),
        *(
            pl.Series(name, rng.binomial(barcodes[name], retained))
            for name in barcodes.columns
            if "RNA" in name
        ),
    )
    rows = []
    for oligo in oligos:
        names = [f"{oligo}snp{number}" for number in range(variant_count)]
        rows += [(name, f"{oligo}_0", f"{oligo}_{n}") for n, name in enumerate([*names, ",".join(names)], 1)]
    return counts, pl.DataFrame(rows, schema=["ID", "REF", "ALT"], orient="row")


def main():
    """Print both tables, and exit with 1 if a target is missed."""
    checks, rows = {}, []
    for name, scenario in POOL_SCENARIOS.items():
        scores = np.mean([score_pools(seed, **scenario) for seed in range(300, 320)], axis=0)
        rows.append(
            [name, *(f"{value:.{digits}f}" for value, digits in zip(scores, (1, 3) * 2, strict=True))]
        )
        checks[f"{name}: FDP at most 0.07"] = scores[1] <= 0.07
        if "binomial" in name:
            checks[f"{name}: as many true calls as CMH"] = scores[0] >= scores[2]
    print_table("Donor pools", ["Scenario", "True calls", "FDP", "CMH: true calls", "CMH: FDP"], rows)

    barcodes, rows = (
        pl.read_csv(get_shared_path("data/bird/mattioli2019_barcodes.tsv.gz"), separator="\t"),
        [],
    )
    for cell_type in ("HepG2", "K562", "HeLa"):
        for variant_count in (2, 3, 4):
            selected = barcodes.select("barcode", "oligo", "DNA_1", f"^{cell_type}.*$")
            counts, variant_map = partition_haplotypes(selected, variant_count, seed=variant_count)
            p_values = (
                birdbin.effects(counts, variant_map=variant_map)
                .tables["interactions"]["p_value"]
                .drop_nulls()
            )
            rows.append([cell_type, variant_count, len(p_values), f"{(p_values < 0.05).mean():.3f}"])
            checks[f"{cell_type}, {variant_count} variants: at most 7% under 0.05"] = (
                p_values < 0.05
            ).mean() <= 0.07
    print_table("Additive haplotypes", ["Cell type", "Variants", "Haplotypes", "p < 0.05"], rows)
    sys.exit(report_targets(checks))


if __name__ == "__main__":
    main()
