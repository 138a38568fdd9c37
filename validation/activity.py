"""Element activity and designs on real counts. Run `python -m validation.activity [CHECK...]`.

The checks are controls, inoue, planted, batch and power. Planted runs mpralm and BCalm too, if R has them.
"""

import subprocess
import sys
import time
from io import StringIO
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import birdbin
from birdbin.numerics.fdr import adjust_benjamini_hochberg
from validation.compare import CHANGES, as_frame, is_called
from validation.real_null_data import compute_thinning_fractions, draw_effects, load_tewhey_counts, thin
from validation.report import get_shared_path, print_table, report_targets

FOLD_COUNT, SPLIT_COUNT, POWER_SEED_COUNT = 5, 8, 40
PLANTED_FRACTION, PLANTED_LOG2 = 0.3, (1, 3)
POWER_DESIGNS = (
    {"theta": 1.5, "rna_reads": 300, "dna_reads": 300},
    {"theta": 2, "control_sd": 0.25, "control_count": 500, "rna_replicates": 3},
    {"theta": 1.2, "theta_max": 6, "control_count": 40, "rna_replicates": 2, "regulatory_fraction": 0.3},
    {"theta": 0.4, "rna_reads": 120, "dna_reads": 200, "rna_replicates": 4},
    {"theta": 1.45, "control_count": 0, "rna_replicates": 6},
    {"preset": "tewhey2016", "theta": 1.5, "theta_max": 3, "both_directions": True},
    {"preset": "lentimpra", "theta": 2, "theta_max": 8, "barcodes": 10},
)


def read_table(name):
    """Read a public table of reporter counts."""
    return pl.read_csv(get_shared_path(f"data/bird/{name}.tsv.gz"), separator="\t")


def load_libraries():
    """Return real barcode counts by name, with the columns of BCalm's input and a mask `is_negative`."""
    lenti = read_table("lentimpra_labelled_barcodes").with_columns(is_negative=pl.col("label") == "control")
    libraries = {"lentiMPRA": lenti.drop("label")}
    mattioli = read_table("mattioli2019_barcodes").join(read_table("mattioli2019_oligos"), on="oligo")
    for cell_type in ("HepG2", "K562", "HeLa"):
        names = [name for name in mattioli.columns if name.startswith(cell_type)]
        libraries[f"Mattioli, {cell_type}"] = mattioli.select(
            Barcode="barcode",
            name="oligo",
            dna_count_1="DNA_1",
            **{f"rna_count_{index + 1}": name for index, name in enumerate(names)},
            is_negative=pl.col("oligo_type") == "SCRAMBLED",
        )
    return libraries


def list_negatives(counts, seed):
    """Return the names of the negative controls in random order."""
    return counts.filter("is_negative")["name"].unique().sort().shuffle(seed).to_list()


def check_controls():
    """Test each fifth of the negative controls against the others."""
    rows = []
    for name, barcodes in load_libraries().items():
        sums = barcodes.group_by("name", "is_negative", maintain_order=True).agg(pl.col("^.na_.*$").sum())
        negatives, fractions = list_negatives(barcodes, 1), []
        for counts in (barcodes, sums):
            p_values = [
                birdbin.estimate_activity(
                    counts, negative_controls=sorted({*negatives} - {*held_out})
                ).table.filter(pl.col("element").is_in(held_out))["p_value"]
                for held_out in (negatives[fold::FOLD_COUNT] for fold in range(FOLD_COUNT))
            ]
            fractions.append((pl.concat(p_values) < 0.05).mean())
        rows.append([name, len(negatives), *fractions])
    print_table("Held-out controls with p < 0.05", ["Library", "Controls", "Barcodes", "Sums"], rows)
    return {"at most 7% of held-out controls": max(max(row[2:]) for row in rows) <= 0.07}


def check_inoue():
    """Test the study's two positive and two negative controls against the ten that MPRAnalyze uses."""
    elements = read_table("inoue2017_elements")
    negatives = elements.filter("mpranalyze_control")["element"].to_list()
    table = birdbin.estimate_activity(read_table("inoue2017_barcodes"), negative_controls=negatives).table
    table = table.join(elements.filter(pl.col("class").is_in(["C:neg", "C:pos"])), on="element")
    columns = ["condition", "class", "log2_effect", "q_value", "call"]
    print_table("Inoue 2017", columns, table.select(columns).sort(columns[:2]).rows())
    expected = table["class"].replace({"C:pos": "up", "C:neg": "none"})
    return {"Inoue's positive controls alone are active": (table["call"] == expected).all()}


def add_activity(counts, seed):
    """Keep the negative controls, label half of them, and multiply the RNA of some of the others."""
    negatives, rng = list_negatives(counts, seed), np.random.default_rng(seed)
    candidates = negatives[::2]
    active = candidates[: round(PLANTED_FRACTION * len(candidates))]
    factors = dict(zip(active, 2 ** rng.uniform(*PLANTED_LOG2, len(active)), strict=True))
    factor = pl.col("name").replace_strict(factors, default=1.0)
    planted = counts.filter("is_negative", pl.sum_horizontal("^dna_.*$") > 0).drop("is_negative")
    return set(active), planted.with_columns(
        (pl.col("^rna_.*$") * factor).round().cast(pl.Int64),
        label=pl.when(pl.col("name").is_in(candidates)).then(pl.lit("tested")).otherwise(pl.lit("negative")),
    )


def run_peers(tables):
    """Return the p-values and CPU seconds of the peers, with the index of each of `tables` as `path`."""
    if subprocess.run(["Rscript", "-e", "library(BCalm)"], capture_output=True).returncode:
        sys.exit("The check planted needs R with the packages mpra and BCalm.")
    with TemporaryDirectory() as directory:
        for index, table in enumerate(tables):
            # The peers need a DNA column for each RNA column.
            names = [name.replace("rna", "dna") for name in table.columns if name.startswith("rna_")]
            copies = {name: "dna_count_1" for name in names if name not in table.columns}
            table.with_columns(**copies).write_csv(Path(directory, str(index)), separator="\t")
        command = ["Rscript", Path(__file__).with_name("activity_peers.R"), *map(str, range(len(tables)))]
        output = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True).stdout
    return pl.read_csv(StringIO(output), separator="\t", null_values="NA", infer_schema_length=None)


def check_planted():
    """Count true and false calls among the unlabelled controls, and time the whole lentiMPRA library."""
    libraries, rows = load_libraries(), []
    for name, counts in libraries.items():
        cases = [add_activity(counts, seed) for seed in range(100, 100 + SPLIT_COUNT)]
        peers, totals = run_peers([table for _, table in cases]), {}
        for index, (active, table) in enumerate(cases):
            tested = table.filter(label="tested")["name"].unique().to_list()
            result = birdbin.estimate_activity(table, negative_controls="label=negative").table
            calls = {"birdbin": set(result.filter(pl.col("call") != "none", label="tested")["element"])}
            for (method,), group in peers.filter(pl.col("name").is_in(tested), path=index).group_by("method"):
                calls[method] = set(
                    group["name"].filter(adjust_benjamini_hochberg(group["p_value"].to_numpy()) <= 0.05)
                )
            for method, called in calls.items():
                scores = [len(called & active) / len(active), len(called - active) / max(len(called), 1)]
                totals[method] = totals.get(method, 0) + np.divide(scores, len(cases))
        rows.append([name, *(value for method in ("birdbin", "mpralm", "BCalm") for value in totals[method])])
    header = [
        f"{method} {score}" for method in ("birdbin", "mpralm", "BCalm") for score in ("sensitivity", "FDP")
    ]
    print_table("Activity planted into negative controls, at a nominal 5%", ["Library", *header], rows)

    label = pl.when("is_negative").then(pl.lit("negative")).otherwise(pl.lit("tested"))
    whole = libraries["lentiMPRA"].with_columns(label=label).drop("is_negative")
    start = time.process_time()
    birdbin.estimate_activity(whole, negative_controls="label=negative")
    seconds = {"birdbin": time.process_time() - start} | dict(
        run_peers([whole]).select("method", "seconds").rows()
    )
    print_table("The whole lentiMPRA, from a table in memory", ["Method", "CPU seconds"], seconds.items())
    return {
        "FDP at most 0.07": max(row[2] for row in rows) <= 0.07,
        "more true calls than a peer that holds its FDP": all(
            row[1] > row[index] for row in rows for index in (3, 5) if row[index + 1] <= 0.07
        ),
        "10 times as fast": min(seconds["mpralm"], seconds["BCalm"]) >= 10 * seconds["birdbin"],
    }


def check_batch():
    """Split Tewhey's RNA into 2 vs 3 replicates. One control and two treated samples share a batch effect."""
    counts, scores = load_tewhey_counts(), []
    for seed, first in enumerate(map(list, combinations(range(5), 2))):
        rng, second = np.random.default_rng(seed), [index for index in range(5) if index not in first]
        change = draw_effects(rng, len(counts), CHANGES)
        batch_effect = rng.normal(0, 0.5, len(counts)) * (rng.random(len(counts)) < 0.3)
        is_treated, in_batch = np.isin(range(5), second), np.isin(range(5), [first[0], *second[:2]])
        effects = np.outer(change, is_treated) + np.outer(batch_effect, in_batch)
        samples = [
            thin(rng, counts.rna.select([i]), *compute_thinning_fractions(effects[:, i])) for i in range(5)
        ]
        ref, alt = (np.hstack([getattr(sample, allele) for sample in samples]) for allele in ("ref", "alt"))
        table = as_frame(counts.dna, counts.rna.with_counts(ref, alt))
        sheet = pl.DataFrame(
            {
                "sample": [*counts.dna.names, *counts.rna.names],
                "material": ["dna"] * 5 + ["rna"] * 5,
                "condition": [None] * 5 + np.where(is_treated, "treated", "control").tolist(),
                "batch": [None] * 5 + np.where(in_batch, "b", "a").tolist(),
            }
        )
        designs = (None, "~ condition", "~ batch + condition")
        calls = [is_called(birdbin.compare(table, sample_sheet=sheet, design=design)) for design in designs]
        scores.append(
            [
                (
                    called[change != 0].mean(),
                    (called & (change == 0)).sum() / max(called.sum(), 1),
                    (called & calls[0]).sum() / max((called | calls[0]).sum(), 1),
                )
                for called in calls
            ]
        )
    means = np.mean(scores, axis=0)
    rows = ([design or "None", *row] for design, row in zip(designs, means, strict=True))
    print_table(
        "A confounded batch, at a nominal 5%", ["Design", "Sensitivity", "FDP", "Jaccard with none"], rows
    )
    return {"FDP at most 0.07 with the batch term": means[2, 1] <= 0.07, "Jaccard 0.95": means[1, 2] >= 0.95}


def check_power():
    """Compare the calculator with the mean of simulations."""
    rows = []
    for design in POWER_DESIGNS:
        options = {"study": "activity", "variants": 2500, "methods": "activity", "fdr": 0.05} | design
        tables = [birdbin.roc(**options, seed=seed).table for seed in range(100, 100 + POWER_SEED_COUNT)]
        scores = pl.concat(tables).select("predicted_power", "sensitivity", "realised_fdr").fill_null(0)
        rows.append([design, *scores.mean().row(0)])
    print_table("Power", ["Design", "Formula", "Simulation", "FDP"], rows)
    return {"power within 0.05": max(abs(row[1] - row[2]) for row in rows) <= 0.05}


CHECKS = {
    "controls": check_controls,
    "inoue": check_inoue,
    "planted": check_planted,
    "batch": check_batch,
    "power": check_power,
}

if __name__ == "__main__":
    targets = [CHECKS[name]() for name in sys.argv[1:] or CHECKS]
    sys.exit(report_targets({name: is_met for group in targets for name, is_met in group.items()}))
