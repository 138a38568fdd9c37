"""``compare-imbalance`` between real replicates, with changes planted in a tenth of the rows.

The baseline is ``effects``, with the control relabelled as DNA.
"""

import sys

import numpy as np
import polars as pl

import birdbin
from birdbin.numerics.arrays import Bools, Ints
from validation.report import get_shared_path, print_table, report_targets

_PAIR, _FAIRE = ("{}_ref", "{}_alt"), ("FAIREseq.REF.{}", "FAIREseq.ALT.{}")
_COMPARISONS = {  # the file, the templates of its count columns, the control and the treated samples
    "Abl1": ("abelson_2clones_2reps.tsv.gz", _PAIR, ["Abl1_rep1"], ["Abl1_rep2"]),
    "Abl2": ("abelson_2clones_2reps.tsv.gz", _PAIR, ["Abl2_rep1"], ["Abl2_rep2"]),
    "qllelic_2x2, experiment 1": ("qllelic_2x2.tsv.gz", _PAIR, ["rep1.1"], ["rep1.2"]),
    "qllelic_2x2, experiment 2": ("qllelic_2x2.tsv.gz", _PAIR, ["rep2.1"], ["rep2.2"]),
    "T-47D": ("faire_t47d.tsv", _FAIRE, ["1", "2"], ["3"]),
}
_SEEDS, _MIN_READS = range(20, 23), 10


def call_changes(ref: Ints, alt: Ints, is_treated: Bools) -> tuple[Bools, Bools]:
    """Return the calls of ``compare-imbalance`` and of the baseline."""

    def build_table(control: str, treated: str) -> pl.DataFrame:
        columns = {
            f"{treated if flag else control}_rep{index + 1}_{allele}": counts[:, index]
            for index, flag in enumerate(is_treated)
            for allele, counts in (("ref", ref), ("alt", alt))
        }
        return pl.DataFrame({"variant": np.arange(len(ref))} | columns)

    own = birdbin.compare_imbalance(build_table("control", "treated"), control="control*", treated="treated*")
    baseline = birdbin.effects(build_table("dna", "rna"))
    return own.table["q_value"].to_numpy() <= 0.05, baseline.table["q_value"].to_numpy() <= 0.05


def main() -> int:
    """Print the sensitivity and FDP of each comparison, and return the exit status."""
    rows, targets, null_calls = [], {}, []
    for name, (file_name, templates, control, treated) in _COMPARISONS.items():
        table = pl.read_csv(get_shared_path(f"data/npbin/{file_name}"), separator="\t", null_values="NA")
        ref, alt = (
            table.select(map(each.format, control + treated)).fill_null(0).to_numpy() for each in templates
        )
        is_treated = np.repeat([False, True], [len(control), len(treated)])
        is_covered = np.minimum((ref + alt) @ is_treated, (ref + alt) @ ~is_treated) >= _MIN_READS
        ref, alt, scores = ref[is_covered], alt[is_covered], []
        for rng in map(np.random.default_rng, _SEEDS):
            is_true = rng.random(len(ref)) < 0.1
            changes = np.outer(
                is_true * rng.choice([-1, 1], len(ref)) * rng.uniform(0.5, 2, len(ref)), is_treated
            )
            # Thinning one allele keeps the real overdispersion.
            planted = (
                rng.binomial(ref, 2 ** -np.maximum(changes, 0)),
                rng.binomial(alt, 2 ** np.minimum(changes, 0)),
            )
            calls = call_changes(*planted, is_treated)
            scores.append(
                [[each[is_true].mean(), each[~is_true].sum() / max(each.sum(), 1)] for each in calls]
            )
        own, baseline = np.mean(scores, axis=0)
        null_calls.append(call_changes(ref, alt, is_treated)[0].sum())
        rows.append([name, *own, *baseline, null_calls[-1]])
        targets[f"{name}: FDP"] = own[1] <= (0.08 if len(is_treated) > 2 else 0.1)
        targets[f"{name}: 80% of the baseline's sensitivity"] = own[0] >= 0.8 * baseline[0]
    print_table(
        "Planted changes", ["Data", "Sensitivity", "FDP", "Baseline", "Its FDP", "Calls unplanted"], rows
    )
    return report_targets(targets | {"a median of at most 3 calls": bool(np.median(null_calls) <= 3)})


if __name__ == "__main__":
    sys.exit(main())
