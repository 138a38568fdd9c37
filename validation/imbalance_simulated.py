"""The default NPBin on random scenarios: false discoveries, power against an oracle, and the global null.

The constants were chosen on seeds 1 to 8.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from birdbin.analyses.imbalance.testing import RegionMembership, analyse_sample
from birdbin.numerics.arrays import Bools
from birdbin.options.imbalance import ImbalanceTest
from validation.imbalance_ablations import ABLATIONS, FULL_MODEL, Variant
from validation.imbalance_genomes import Genes
from validation.imbalance_scenarios import Draw, Scenario
from validation.report import print_table, report_targets
from validation.scenarios import ImbalanceScenario

MAX_FDP, MAX_FAMILY_FDP, MAX_NULL_CALL_RATE = 0.06, 0.08, 0.1
MIN_ORACLE_CALLS, MIN_RELATIVE_POWER = 50, 0.8
_CLEAR = ImbalanceScenario(2_000, 0.9, 50, 0.3, 20)
GENES = {
    "Genes, unphased": Genes(_CLEAR),
    "Genes, phased": Genes(_CLEAR, phased=True),
    "Genes, independent exons": Genes(_CLEAR, independent_clusters=True),
    "Genes, deep": Genes(ImbalanceScenario(2_000, 0.9, 200, 0.15, 60), phased=True),
}


class Case(NamedTuple):
    """A scenario, one sample of it, and the oracle's true calls there."""

    scenario: Scenario
    sample: Draw
    oracle_calls: int


def draw_cases(count: int, seed: int, *, has_oracle: bool = True, **overrides: float) -> Iterator[Case]:
    """Yield `count` random cases, whose scenarios have the fields `overrides`."""
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        scenario = replace(Scenario.draw_random(rng), **overrides)
        sample = scenario.draw(rng)
        needs_oracle = has_oracle and sample.imbalanced.sum() >= MIN_ORACLE_CALLS
        yield Case(scenario, sample, scenario.count_oracle_calls(sample, rng) if needs_oracle else 0)


def compute_fdp(called: Bools, imbalanced: Bools) -> float:
    """Return the false discovery proportion, which is 0 without calls."""
    return float(np.sum(called & ~imbalanced) / max(called.sum(), 1))


def evaluate_families(
    cases: Sequence[Case], variant: Variant = FULL_MODEL
) -> dict[str, tuple[int, float, float]]:
    """Return each family's number of cases, mean FDP, and mean true calls relative to the oracle's."""
    fdps, powers = defaultdict(list), defaultdict(list)
    for scenario, sample, oracle_calls in cases:
        called = variant.call_sites(sample.counts)["call"] != 0
        for family in scenario.list_families():
            fdps[family].append(compute_fdp(called, sample.imbalanced))
            if oracle_calls >= MIN_ORACLE_CALLS:
                powers[family].append(np.sum(called & sample.imbalanced) / oracle_calls)
    return {
        family: (len(values), float(np.mean(values)), float(np.mean(powers[family] or np.nan)))
        for family, values in sorted(fdps.items())
    }


def count_null_runs_with_calls(count: int, seed: int, **overrides: float) -> int:
    """Count the random scenarios, stripped of their imbalance, in which a site is called."""
    cases = draw_cases(count, seed, has_oracle=False, pi0=1.0, **overrides)
    return sum(bool(FULL_MODEL.call_sites(case.sample.counts)["call"].any()) for case in cases)


def _evaluate_genes(genes: Genes, seed: int, run_count: int = 10) -> tuple[float, float]:
    """Return the mean FDP and the mean sensitivity of the calls of regions."""
    outcomes = []
    for run in range(run_count):
        counts, gene, imbalanced = genes.draw(np.random.default_rng([seed, run]))
        membership = RegionMembership(gene, np.arange(len(gene)))
        regions = analyse_sample(counts, np.ones(len(gene), bool), ImbalanceTest(), membership).regions
        called, imbalanced = regions["call"] != 0, imbalanced[regions["region_id"]]
        outcomes.append([compute_fdp(called, imbalanced), called[imbalanced].mean()])
    return tuple(np.mean(outcomes, axis=0).tolist())


def _iter_ablation_rows(cases: Sequence[Case]) -> Iterator[list[object]]:
    for name, variant in ABLATIONS.items():
        families = evaluate_families(cases, variant)
        yield [name, families["All"][1], max(fdp for _, fdp, _ in families.values()), families["All"][2]]


def main() -> int:
    """Print the tables, and return 1 if a target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", type=int, default=500)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--ablate", action="store_true", help="print only the ablation table")
    arguments = parser.parse_args()
    cases = list(draw_cases(arguments.scenarios, arguments.seed))
    if arguments.ablate:
        header = ["Removed", "Mean FDP", "Worst family's", "Power"]
        print_table("Ablations", header, _iter_ablation_rows(cases))
        return 0

    families = evaluate_families(cases)
    header = ["Family", "Scenarios", "Mean FDP", "Power"]
    print_table("Calls at 5%", header, ([name, *values] for name, values in families.items()))
    genes = {name: _evaluate_genes(each, arguments.seed) for name, each in GENES.items()}
    print_table(
        "Regions", ["Sample", "Mean FDP", "Sensitivity"], ([name, *each] for name, each in genes.items())
    )
    run_count = max(arguments.scenarios // 5 * 2, 1)
    with_calls = count_null_runs_with_calls(run_count, arguments.seed + 1)
    print_table("No imbalance", ["Scenarios", "With a call"], [[run_count, with_calls]])

    fdps = {name: fdp for name, (_, fdp, _) in families.items()} | {
        name: fdp for name, (fdp, _) in genes.items()
    }
    targets = {
        f"FDP: {name}": fdp <= (MAX_FDP if name == "All" else MAX_FAMILY_FDP) for name, fdp in fdps.items()
    }
    targets["power relative to the oracle"] = families["All"][2] >= MIN_RELATIVE_POWER
    targets["calls without imbalance"] = with_calls <= MAX_NULL_CALL_RATE * run_count
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
