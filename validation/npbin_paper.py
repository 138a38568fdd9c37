"""The results of Zhang and Keleş (2018): Table 1, precision and recall, motifs, and baseball."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

import birdbin
from birdbin.models.registry import IMBALANCE_METHODS
from birdbin.numerics.arrays import Floats
from birdbin.options.imbalance import ImbalanceTest
from birdbin.simulation.imbalance import simulate_sites
from birdbin.simulation.metrics import Ranking, compute_empirical_fdr
from validation.report import get_shared_path, print_table, report_targets
from validation.scenarios import ImbalanceScenario

RUNS = 20
SETTINGS = (ImbalanceScenario(5_000, 0.75, 5, 0.4), ImbalanceScenario(5_000, 0.95, 20, 0.3))
METHODS = ("npbin-published", "oemix", "ebo", "ebe", "binomial", "npbin")

# Mean and standard deviation of the calls at 5% and 10%, then of their empirical FDRs.
TABLE_1 = (
    {
        "npbin-published": ((642, 56), (876, 50), (0.054, 0.010), (0.094, 0.013)),
        "oemix": ((675, 44), (907, 48), (0.061, 0.014), (0.109, 0.017)),
        "ebo": ((371, 25), (638, 32), (0.025, 0.007), (0.045, 0.008)),
        "ebe": ((66, 23), (287, 46), (0.014, 0.019), (0.017, 0.007)),
        "binomial": ((1613, 24), (1940, 35), (0.433, 0.009), (0.488, 0.006)),
    },
    {
        "npbin-published": ((14, 7), (27, 12), (0.047, 0.063), (0.083, 0.060)),
        "oemix": ((15, 8), (30, 13), (0.056, 0.068), (0.111, 0.052)),
        "ebo": ((20, 7), (40, 10), (0.088, 0.051), (0.121, 0.040)),
        "ebe": ((1, 2), (4, 4), (0.000, 0.000), (0.014, 0.044)),
        "binomial": ((101, 19), (173, 30), (0.357, 0.054), (0.480, 0.043)),
    },
)
MOTIFS = {"ctcf": (69, 1), "dnase": (31, 2), "atac": (112, 6)}
BASEBALL = {"all players": 1.734, "pitchers": 0.324, "the rest": 1.033}


def main() -> int:
    """Print the tables, and return 1 if a target is missed."""
    targets: dict[str, bool] = {}
    designs = [
        replace(design, misspecified=misspecified) for misspecified in (False, True) for design in SETTINGS
    ]
    runs = {design: {method: _simulate(design, method) for method in METHODS} for design in designs}

    header = ["π₀, α₀, d", "Method", "Calls at 5%", "At 10%", "Empirical FDR at 5%", "At 10%", "Within 1 SD"]
    print_table("NPBin's Table 1: ours (the paper's ± its SD)", header, _compare_table_1(runs, targets))
    header = ["π₀, α₀, d", "Null", *METHODS]
    print_table("NPBin's Fig. 2: mean AUPRC", header, _compare_auprc(runs, targets))
    header = ["Data", "The paper", "npbin-published", "ebe", "binomial", "npbin"]
    print_table(
        "NPBin's motifs: agree / disagree in the top 5% of sites", header, _count_motif_agreement(targets)
    )
    header = ["Players", "The paper", "Ours", "First half's average"]
    print_table("NPBin's baseball: summed squared error", header, _predict_batting_averages(targets))
    return report_targets(targets)


def _simulate(design: ImbalanceScenario, name: str) -> Floats:
    """Return the four columns of Table 1 and the AUPRC, with shape ``(RUNS, 5)``."""
    method, rows = IMBALANCE_METHODS[name], []
    for seed in range(RUNS):
        counts, truth = simulate_sites(design, np.random.default_rng(seed))
        columns = method.fit(counts, ImbalanceTest(), *[truth] * method.requires_truth).columns
        calls = [columns["q_value"] <= level for level in (0.05, 0.1)]
        false = [compute_empirical_fdr(called, truth.imbalanced)[0] for called in calls]
        area = (
            Ranking.from_scores(-columns.get("lfdr", columns.get("p_value")), truth.imbalanced)
            .compute_auprc()
            .value
        )
        rows.append([*np.sum(calls, axis=1), *false, area])
    return np.array(rows)


def _format_design(design: ImbalanceScenario) -> str:
    return f"{design.null_fraction}, {design.null_shape}, {design.strength}"


def _compare_table_1(runs: dict, targets: dict[str, bool]) -> Iterator[list[object]]:
    for design, block in zip(SETTINGS, TABLE_1, strict=True):
        for method, paper in block.items():
            metrics = list(zip(runs[design][method].mean(0), paper, (0, 0, 3, 3), strict=False))
            within = all(abs(ours - mean) <= sd for ours, (mean, sd), _ in metrics)
            if method in ("npbin-published", "binomial"):
                targets[f"Table 1, {method} at {_format_design(design)}"] = within
            cells = (f"{ours:.{n}f} ({mean:.{n}f} ± {sd:.{n}f})" for ours, (mean, sd), n in metrics)
            yield [_format_design(design), method, *cells, "yes" if within else "no"]


def _compare_auprc(runs: dict, targets: dict[str, bool]) -> Iterator[list[object]]:
    for design, by_method in runs.items():
        areas = {method: float(metrics[:, 4].mean()) for method, metrics in by_method.items()}
        null = "misspecified" if design.misspecified else "Beta"
        better = areas["npbin-published"] > areas["binomial"]
        targets[f"NPBin ranks better than the binomial test at {_format_design(design)}, {null} null"] = (
            better
        )
        yield [_format_design(design), null, *areas.values()]


def _count_motif_agreement(targets: dict[str, bool]) -> Iterator[list[object]]:
    for name, paper in MOTIFS.items():
        path, agreements = get_shared_path(f"data/npbin/data_{name}.txt"), []
        for method in ("npbin-published", "ebe", "binomial", "npbin"):
            table = birdbin.imbalance(path, method=method).table
            top = table.sort("q_value", maintain_order=True).head(round(0.05 * len(table)))
            agreements.append(
                tuple(int((top[label] == "TRUE").sum()) for label in ("potential_TP", "potential_FP"))
            )
        targets[f"motif counts for {name}"] = bool(np.allclose(agreements[0], paper, rtol=0.05, atol=1))
        yield [name, *(f"{agree} / {disagree}" for agree, disagree in (paper, *agreements))]


def _predict_batting_averages(targets: dict[str, bool]) -> Iterator[list[object]]:
    """Predict each player's average in the second half of 2005 from his first half."""
    players = pl.read_csv(get_shared_path("data/npbin/baseball2005.tsv"), separator="\t").filter(
        pl.col("ab1") >= 11
    )
    groups = (players, players.filter(pitcher=1), players.filter(pitcher=0))
    for (name, paper), group in zip(BASEBALL.items(), groups, strict=True):
        counts = group.select(ref_count=pl.col("ab1") - pl.col("h1"), alt_count="h1")
        predicted = birdbin.imbalance(counts, method="npbin-published", intervals=20).table["fraction"]
        errors = [
            float(((prediction - group["h2"] / group["ab2"]) ** 2).filter(group["ab2"] >= 11).sum())
            for prediction in (predicted, group["h1"] / group["ab1"])
        ]
        targets[f"baseball, {name}"] = abs(errors[0] - paper) < 0.002
        yield [name, paper, *errors]


if __name__ == "__main__":
    sys.exit(main())
