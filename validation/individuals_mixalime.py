"""``analyze-cohort`` and ``compare-imbalance`` beside MIXALIME's ``combine`` and ``difftest``.

Usage: ``python -m validation.individuals_mixalime MIXALIME_EXECUTABLE DIRECTORY``. MIXALIME's results are
kept in the directory, and reused. Times are CPU seconds of whole commands, with birdbin's kernels compiled.
"""

import json
import resource
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

import birdbin
from birdbin.numerics.arrays import Bools, Floats
from validation.report import print_table, report_targets

_DESIGNS = {
    "cohort": {"variants": 3000, "individuals": 12, "depth": 50, "strength": 0.17, "misspecified": True},
    "compare-imbalance": {"variants": 1500, "replicates": 3, "depth": 80, "null_shape": 50, "strength": 0.2},
}
# In MIXALIME 2.29.4, `export difftest` raises a TypeError in current pandas, so its saved table is read.
_EXPORT_DIFFTEST = """
import dill, lzma
tests = dill.load(lzma.open("project.difftest.lzma"))[None]["tests"]
tests["end"] = [start + 1 for _, start, _ in tests.pop("ind")]
tests.to_csv("mixalime.tsv", sep="\\t")
"""


def time_commands(commands: Sequence[Sequence[str | Path]], directory: Path) -> float:
    """Run `commands` in `directory`, and return their CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for command in commands:
        subprocess.run(command, cwd=directory, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run_mixalime(executable: str, table: pl.DataFrame, directory: Path) -> tuple[pl.DataFrame, float]:
    """Return each position's p-value and q-value, and the CPU seconds."""
    if not (directory / "seconds.json").exists():
        (directory / "samples").mkdir(exist_ok=True)
        for (name,), rows in table.group_by("sample"):
            columns = {
                "#chr": "chrom",
                "start": pl.col("pos") - 1,
                "end": "pos",
                "id": pl.format("rs{}", "pos"),
            }
            bed = rows.select(
                **columns, ref=pl.lit("A"), alt=pl.lit("G"), ref_count="ref_count", alt_count="alt_count"
            )
            bed.write_csv(directory / "samples" / f"{name}.bed", separator="\t")
        steps = [["create", "project", "samples"], ["fit", "project", "BetaNB", "--n-jobs", "1"]]
        steps.append(["test", "project", "--n-jobs", "1"])
        if "condition" in table:
            groups = [f"m:samples/*{condition}*" for condition in ("control", "treated")]
            steps.append(["difftest", "project", *groups, "--n-jobs", "1"])
            export = [str(Path(executable).with_name("python")), "-c", _EXPORT_DIFFTEST]
        else:
            steps.append(["combine", "project", "--n-jobs", "1"])
            export = [executable, "export", "pvalues", "project", "mixalime.tsv"]
        seconds = time_commands([*([executable, *step] for step in steps), export], directory)
        (directory / "seconds.json").write_text(json.dumps(seconds))
    result = pl.read_csv(directory / "mixalime.tsv", separator="\t")
    if "condition" in table:
        result = result.with_columns(
            comb_pval=pl.min_horizontal("ref_pval", "alt_pval"),
            fdr_comb_pval=pl.min_horizontal("ref_fdr_pval", "alt_fdr_pval"),
        )
    tests = result.select(pos="end", p_value="comb_pval", q_value="fdr_comb_pval")
    return tests, json.loads((directory / "seconds.json").read_text())


def count_true_calls(p_values: Floats, is_true: Bools, fdp: float) -> int:
    """Return the most true calls of any threshold whose false discovery proportion is at most `fdp`."""
    true_calls = np.cumsum(is_true[np.argsort(p_values)][: np.isfinite(p_values).sum()])
    return int(true_calls[1 - true_calls / np.arange(1, len(true_calls) + 1) <= fdp].max(initial=0))


def main() -> int:
    """Print both tools' calls and times, and return the exit status."""
    rows, targets = [], {}
    for (study, design), command in zip(
        _DESIGNS.items(), ("analyze-cohort", "compare-imbalance"), strict=True
    ):
        directory, table = Path(sys.argv[2]) / study, birdbin.simulate(study=study, seed=5, **design).table
        directory.mkdir(parents=True, exist_ok=True)
        table.write_csv(directory / "counts.tsv", separator="\t")
        results = {"MIXALIME": run_mixalime(sys.argv[1], table, directory)}
        seconds = time_commands([["birdbin", command, "counts.tsv", "-o", "birdbin.tsv"]], directory)
        results["birdbin"] = pl.read_csv(directory / "birdbin.tsv", separator="\t"), seconds
        truth, matched = table.group_by("pos").agg(is_true=pl.col("true_state").first() != 0), {}
        for tool, (tests, seconds) in results.items():
            tests = truth.join(tests, on="pos", how="left")
            is_true, is_called = tests["is_true"].to_numpy(), tests["q_value"].to_numpy() <= 0.05
            matched[tool] = [
                count_true_calls(tests["p_value"].to_numpy(), is_true, fdp) for fdp in (0.05, 0.1)
            ]
            fdp = (is_called & ~is_true).sum() / max(is_called.sum(), 1)
            rows.append(
                [study, tool, is_true.sum(), (is_called & is_true).sum(), fdp, *matched[tool], seconds]
            )
        targets[f"{study}: as many true calls"] = matched["birdbin"][0] >= matched["MIXALIME"][0]
        targets[f"{study}: 10 times the speed"] = results["MIXALIME"][1] >= 10 * results["birdbin"][1]
    header = ["Study", "Tool", "Planted", "True at q ≤ 0.05", "FDP", "True at FDP 0.05", "At 0.1", "CPU s"]
    print_table("Beside MIXALIME", header, rows)
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
