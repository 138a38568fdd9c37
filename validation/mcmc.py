"""Compare bird-mcmc with the exact posterior, and with the paper's parameterisation of the model."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator

import numpy as np

from benchmarks.baseline import compile_paper_model, sample_as_published
from birdbin.data.variants import ReporterCounts
from birdbin.models.bird.mcmc import sampler
from birdbin.models.bird.mcmc.convergence import compute_ess
from birdbin.models.calling import call_effects
from birdbin.options.effects import EffectTest
from validation.report import print_table, read_shared_counts, report_targets

QUANTILES = {"log2_low": 0.025, "log2_effect": 0.5, "log2_high": 0.975}
TIMED_ROWS = slice(None, None, 10)  # the variants on which speed is compared


def main(stride: int = 1) -> int:
    """Run the checks on every `stride`-th variant, and return the exit status."""
    return report_targets(check_accuracy(stride) | check_efficiency(stride))


def check_accuracy(stride: int) -> dict[str, bool]:
    """Compare the fraction of draws below each exact quantile with its level, in standard errors."""
    counts = _read_subset("reference/bird_cases.txt", stride)
    exact = call_effects(counts, EffectTest(method="bird-published"))
    sampled = call_effects(counts, EffectTest(method="bird-mcmc", keep_draws=True))
    flagged = sampler.flag_poorly_mixed(sampled, draws=1000)
    errors = {}
    for name, level in QUANTILES.items():
        is_below = sampled["draws"] < exact[name][:, None]
        # A tail can mix more slowly than the bulk, so each level has its own effective sample size.
        ess = np.minimum(
            sampled["ess"], [compute_ess(row.reshape(sampler.CHAIN_COUNT, -1)) for row in is_below]
        )
        errors[name] = ((is_below.mean(axis=1) - level) / np.sqrt(level * (1 - level) / ess))[~flagged]
    print_table(
        f"Error in standard errors, on {len(counts)} cases, excluding {flagged.sum()} flagged as unmixed",
        ["Column", "Mean", "Standard deviation", "Fraction within 3", "Largest"],
        ([name, z.mean(), z.std(), np.mean(abs(z) < 3), abs(z).max()] for name, z in errors.items()),
    )
    pooled = np.concatenate(list(errors.values()))
    return {
        "errors no larger than Monte Carlo error": pooled.std() < 1.2 and np.mean(abs(pooled) < 3) > 0.98,
        "at most 5% of difficult cases flagged": flagged.mean() <= 0.05,
    }


def check_efficiency(stride: int) -> dict[str, bool]:
    """Compare divergences and effective draws per CPU second with those of the paper's model."""
    examples = [_read_subset(f"data/bird/example-{name}.txt", stride) for name in ("inputs", "nulls")]
    timed, executable = [counts.take(TIMED_ROWS) for counts in examples], compile_paper_model()
    next(_sample_datasets(timed, sampler.SETTINGS_SCHEDULE))  # compiles and imports, outside the timing
    rows = {
        "The paper's parameterisation": _measure_efficiency(
            posterior for counts in timed for posterior in sample_as_published(counts, executable)
        ),
        "bird-mcmc": _measure_efficiency(_sample_datasets(timed, sampler.SETTINGS_SCHEDULE)),
        "bird-mcmc with no second attempt": _measure_efficiency(
            _sample_datasets(examples, sampler.SETTINGS_SCHEDULE[:1])
        ),
    }
    print_table(
        "Sampling the authors' example variants, 1,000 draws each",
        ["Model", "Variants", "Fraction that diverge", "Effective draws", "Effective draws per CPU second"],
        ([name, *row] for name, row in rows.items()),
    )
    baseline, full, first_attempt = rows.values()
    return {
        "divergences in at most 2% of variants": max(first_attempt[1], full[1]) <= 0.02,
        "3 times the effective draws per second": full[3] >= 3 * baseline[3],
    }


def _sample_datasets(
    datasets: list[ReporterCounts], schedule: tuple[sampler.SamplerSettings, ...]
) -> Iterator[sampler.PosteriorDraws]:
    for counts in datasets:
        for variant in zip(counts.dna.ref, counts.dna.alt, counts.rna.ref, counts.rna.alt, strict=True):
            yield sampler.sample_variant(*variant, EffectTest(), schedule)


def _measure_efficiency(sampling: Iterable[sampler.PosteriorDraws]) -> tuple[int, float, int, int]:
    start = sum(os.times()[:4])  # CPU time of this process and its Stan subprocesses
    posteriors = list(sampling)
    seconds = sum(os.times()[:4]) - start
    total_ess = sum(compute_ess(posterior.log2_effects) for posterior in posteriors)
    divergent_fraction = float(np.mean([posterior.divergence_count > 0 for posterior in posteriors]))
    return len(posteriors), divergent_fraction, round(total_ess / len(posteriors)), round(total_ess / seconds)


def _read_subset(name: str, stride: int) -> ReporterCounts:
    return read_shared_counts(name).take(slice(None, None, stride))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="use every n-th variant, for a quicker check")
    sys.exit(main(parser.parse_args().every))
