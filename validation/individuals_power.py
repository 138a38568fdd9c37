"""The calculator's power for ``cohort`` and ``compare-imbalance`` against simulation, on random designs.

Usage: ``python -m validation.individuals_power [DESIGN_COUNT]``. The target is for one simulation of each
design. The second row of a study is for the mean of several, which has less Monte Carlo error.
"""

import sys
from collections.abc import Iterator

import numpy as np

from birdbin.analyses.studies.options import DesignOptions
from birdbin.options.sampling import SamplingOptions
from birdbin.planning.solver import solve
from birdbin.planning.study import Prices, Study
from validation.report import print_table, report_targets

_EFFECT_COUNT = 700  # Sampling alone then gives a sensitivity a standard error of about 0.02.
_RUN_COUNT, _RUN_SEED_STRIDE = 3, 100_000


def simulate_designs(name: str, count: int, seed: int) -> Iterator[tuple[Study, list[float]]]:
    """Yield random designs with each run's sensitivity. Effects are sized for a power of 0.1 to 0.95."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        null_fraction = rng.choice([0.8, 0.9, 0.95])
        values = {
            "study": name,
            "variants": round(_EFFECT_COUNT / (1 - null_fraction)),
            "null_fraction": null_fraction,
            "null_shape": np.exp(rng.uniform(np.log(10), np.log(150))),
            "depth": np.exp(rng.uniform(np.log(12), np.log(300))),
            "heterozygosity": rng.uniform(0.2, 0.5),
        }
        if name == "cohort":
            values["individuals"] = rng.choice([6, 10, 15, 25, 40])
        else:
            values |= {"individuals": rng.choice([1, 1, 1, 4, 8]), "replicates": rng.choice([1, 1, 2, 3, 5])}
        options = DesignOptions.parse(values)
        study = options.kind.resolve_study(options, None)
        study = solve(study, "effect", rng.uniform(0.1, 0.95), Prices(1, 1)) or study
        study = study.with_values(strength=min(study.design.strength, 0.4))
        powers = []
        for run in range(_RUN_COUNT):
            simulation = options.kind.simulate(
                study, SamplingOptions(), seed + index + run * _RUN_SEED_STRIDE
            )
            q_values = simulation.run_method(options.kind.default_methods[0])["q_value"]
            powers.append(float(np.mean(q_values[simulation.is_non_null] <= study.fdr)))
        yield study, powers


def main() -> int:
    """Print the errors of the calculator, and return the exit status."""
    count, rows, targets = int(sys.argv[1]) if len(sys.argv) > 1 else 30, [], {}
    for name in ("cohort", "compare-imbalance"):
        errors = np.array(
            [study.compute_power() - np.array(powers) for study, powers in simulate_designs(name, count, 500)]
        )
        for run_count in (1, _RUN_COUNT):
            means = errors[:, :run_count].mean(1)
            rows.append(
                [name, count, run_count, np.mean(np.abs(means) <= 0.05), means.mean(), np.abs(means).max()]
            )
        print(f"{name}: runs of one design have an SD of {np.sqrt(errors.var(1, ddof=1).mean()):.3f}")
        targets[f"{name}: 90% of designs within 0.05"] = bool(np.mean(np.abs(errors[:, 0]) <= 0.05) >= 0.9)
    print_table(
        "Predicted less simulated power", ["Study", "Designs", "Runs", "Within 0.05", "Mean", "Largest"], rows
    )
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
