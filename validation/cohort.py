"""False discoveries of ``analyze-cohort``, in simulated cohorts and in real ones with swapped alleles.

Usage: ``python -m validation.cohort [simulated] [swapped] [scale]``; all three by default.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import birdbin
from validation.report import get_shared_path, print_table, report_targets

_DESIGNS = (
    {"individuals": 5, "variants": 5000, "heterozygosity": 0.7, "strength": 0.25},
    {"individuals": 20, "variants": 4000, "strength": 0.15, "gained_fraction": 0.2},
    {"individuals": 100, "variants": 2000, "strength": 0.1, "depth": 10},
    {"individuals": 500, "variants": 1500, "strength": 0.05},
)
_RUN_COUNT = 10


def check_simulated() -> dict[str, bool]:
    """Analyse cohorts with unequal depth and bias, genotype errors and outlying individuals."""
    rows = []
    for design in _DESIGNS:
        counts = birdbin.simulate(study="cohort", misspecified=True, seed=11, **design).table
        table = birdbin.analyze_cohort(counts).table
        is_called, is_true = table["q_value"].to_numpy() <= 0.05, table["true_state"].to_numpy() != 0
        rows.append([design["individuals"], is_called[is_true].mean(), np.mean(~is_true[is_called])])
    print_table("Simulated cohorts", ["Individuals", "Sensitivity", "FDP"], rows)
    return {"FDP at most 0.07": all(row[2] <= 0.07 for row in rows)}


def check_swapped() -> dict[str, bool]:
    """Swap the two counts of each row with probability one half, which leaves no shared direction."""
    rows, targets = [], {}
    for name in ("wasp_h3k27ac_10yri", "k562_dnase_66files"):
        counts = pl.read_csv(
            get_shared_path(f"data/npbin/{name}.tsv.gz"), separator="\t", infer_schema_length=None
        )
        calls = []
        for seed in range(_RUN_COUNT):
            is_swapped = pl.Series(np.random.default_rng(seed).random(len(counts)) < 0.5)
            ref, alt = counts["ref_count"], counts["alt_count"]
            swapped = counts.with_columns(
                ref_count=alt.zip_with(is_swapped, ref), alt_count=ref.zip_with(is_swapped, alt)
            )
            calls.append(birdbin.analyze_cohort(swapped).summary["counts"]["called"])
            print(f"{name}, run {seed + 1}: {calls[-1]} calls", file=sys.stderr)
        rows.append([name, calls])
        targets[f"{name}: at most one run in ten calls"] = np.count_nonzero(calls) <= _RUN_COUNT // 10
    print_table("Real cohorts", ["Data", "Calls in each swapped run"], rows)
    return targets


def check_scale() -> dict[str, bool]:
    """Run the command on 500 individuals with 20,000 sites each."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "counts.tsv"
        design = {"individuals": 500, "variants": 20_000, "heterozygosity": 1, "strength": 0.05}
        birdbin.simulate(study="cohort", **design).table.drop("^true_.*$").write_csv(path, separator="\t")
        start = time.perf_counter()
        subprocess.run(["birdbin", "analyze-cohort", path, "-o", path.with_name("result.tsv")], check=True)
        seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    print_table(
        "500 individuals × 20,000 sites",
        ["Seconds", "CPU seconds", "GB"],
        [[seconds, cpu_seconds, gigabytes]],
    )
    return {"under 3 minutes": min(seconds, cpu_seconds) < 180, "under 4 GB": gigabytes < 4}


if __name__ == "__main__":
    checks = {"simulated": check_simulated, "swapped": check_swapped, "scale": check_scale}
    sys.exit(max([report_targets(checks[name]()) for name in sys.argv[1:] or checks]))
