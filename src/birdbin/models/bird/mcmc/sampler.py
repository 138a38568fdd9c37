"""The published model sampled with Stan, one variant at a time."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
lazy import cmdstanpy

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import ReporterCounts
from birdbin.errors import InvalidInputError
from birdbin.execution import report_progress
from birdbin.models.bird.mcmc.convergence import compute_ess, compute_r_hat
from birdbin.models.fits import EffectFit
from birdbin.numerics.arrays import Bools, Columns, Floats, Ints
from birdbin.options.effects import EffectTest
from birdbin.stan.toolchain import ensure_executable, require_stan

CHAIN_COUNT = 4
MAX_CHAIN_LENGTH = 250  # further draws use further Stan runs, between which a job can be cancelled
DRAWS_PER_TASK = 20_000
MAX_KEPT_DRAWS = 50_000_000


@dataclass(frozen=True)
class SamplerSettings:
    """The warm-up iterations, target acceptance rate and thinning interval of the NUTS sampler."""

    warmup: int
    adapt_delta: float
    thinning: int


SETTINGS_SCHEDULE = (SamplerSettings(150, 0.85, 1), SamplerSettings(300, 0.97, 10))
"""Tried in order until a variant's draws are reliable. Rare alleles often need the second."""


@dataclass(frozen=True)
class PosteriorDraws:
    """One variant's draws of log2 θ, with shape ``(chain_count, draw_count)``, and divergence count."""

    log2_effects: Floats
    divergence_count: int

    def is_reliable(self, replicate_count: int) -> bool:
        """Return whether the chains mixed well enough to need no rerun with stricter settings."""
        # With few replicates, high overdispersion can mimic a large effect: short chains miss that mode.
        may_be_bimodal = replicate_count <= 3 and abs(np.median(self.log2_effects)) > 2
        has_low_ess = compute_ess(self.log2_effects) < self.log2_effects.size / 3
        return not (may_be_bimodal or has_low_ess or self.divergence_count)


def fit(counts: ReporterCounts, options: EffectTest, controls: Bools) -> EffectFit:
    """Return the tasks that sample each variant of `counts`. Negative `controls` are ignored."""
    require_stan()
    if options.keep_draws and len(counts) * options.draws > MAX_KEPT_DRAWS:
        raise InvalidInputError(
            f"keep_draws would store {options.draws:,} draws for each of {len(counts):,} variants; the "
            f"maximum is {MAX_KEPT_DRAWS:,} in total. Request fewer draws, or submit fewer variants."
        )

    def build_task(rows: slice) -> Callable[[], Columns]:
        return partial(_score_variants, counts.dna.take(rows), counts.rna.take(rows), options)

    return EffectFit(build_task, rows_per_task=max(1, DRAWS_PER_TASK // max(options.draws, 1_000)))


def _score_variants(dna: AlleleCountMatrix, rna: AlleleCountMatrix, options: EffectTest) -> Columns:
    rows = zip(dna.ref, dna.alt, rna.ref, rna.alt, strict=True)
    posteriors = [sample_variant(*row, options) for row in rows]
    draws = np.array([posterior.log2_effects.ravel()[: options.draws] for posterior in posteriors])
    low, median, high = np.quantile(draws, [0.025, 0.5, 0.975], axis=1)
    bound = math.log2(options.regulatory_effect)
    columns = {
        "log2_effect": median,
        "log2_low": low,
        "log2_high": high,
        "prob_down": np.mean(draws < 0, axis=1),
        "prob_up": np.mean(draws > 0, axis=1),
        "prob_regulatory": np.maximum(np.mean(draws < -bound, axis=1), np.mean(draws > bound, axis=1)),
        "r_hat": np.array([compute_r_hat(posterior.log2_effects) for posterior in posteriors]),
        "ess": np.array([compute_ess(posterior.log2_effects) for posterior in posteriors]),
        "divergences": np.array([posterior.divergence_count for posterior in posteriors]),
    }
    return columns | {"draws": draws} if options.keep_draws else columns


def flag_poorly_mixed(columns: Columns, draws: int) -> Bools:
    """Flag the rows whose chains of `draws` draws did not converge. Most have a bimodal posterior."""
    flags: Bools = (columns["r_hat"] > 1.1) | (columns["ess"] < draws / 10) | (columns["divergences"] > 0)
    return flags


def sample_variant(
    dna_ref: Ints,
    dna_alt: Ints,
    rna_ref: Ints,
    rna_alt: Ints,
    options: EffectTest,
    schedule: tuple[SamplerSettings, ...] = SETTINGS_SCHEDULE,
) -> PosteriorDraws:
    """Sample one variant's posterior, from counts with shape ``(replicate_count,)``.

    The draws depend on ``options.seed`` and the counts, and not on the variant's row index.
    """
    has_reads = rna_ref + rna_alt > 0
    data: dict[str, float | Floats] = {
        "dna_ref": float(dna_ref.sum()),
        "dna_alt": float(dna_alt.sum()),
        "replicates": int(has_reads.sum()),
        "rna_ref": rna_ref[has_reads].astype(float),
        "rna_alt": rna_alt[has_reads].astype(float),
    }
    run_count = math.ceil(options.draws / (CHAIN_COUNT * MAX_CHAIN_LENGTH))
    chain_length = math.ceil(options.draws / (CHAIN_COUNT * run_count))
    entropy = np.hstack([options.seed, *data.values()]).astype(np.int64).tolist()
    seeds = np.random.SeedSequence(entropy).generate_state(run_count)
    for settings in schedule:
        runs = (_run_chains(data, int(seed), chain_length, settings) for seed in seeds)
        effects, divergence_counts = zip(*runs, strict=True)
        posterior = PosteriorDraws(np.vstack(effects), sum(divergence_counts))
        if posterior.is_reliable(int(has_reads.sum())):
            break
    return posterior


def _run_chains(
    data: Mapping[str, float | Floats], seed: int, chain_length: int, settings: SamplerSettings
) -> tuple[Floats, int]:
    report_progress("Computing")
    with TemporaryDirectory(prefix="birdbin-stan-") as output_directory:
        run = load_stan_model(ensure_executable()).sample(
            data,
            seed=seed,
            chains=CHAIN_COUNT,
            force_one_process_per_chain=False,
            iter_warmup=settings.warmup,
            iter_sampling=chain_length * settings.thinning,
            adapt_delta=settings.adapt_delta,
            max_treedepth=8,
            # Stan writes progress to a pipe. If this process dies, the next write terminates the chains.
            refresh=100,
            show_progress=False,
            output_dir=output_directory,
        )
        log_theta = run.draws()[:: settings.thinning, :, run.column_names.index("log_theta")]
        return log_theta.T / math.log(2), int(run.method_variables()["divergent__"].sum())


@cache
def load_stan_model(executable: Path) -> cmdstanpy.CmdStanModel:
    """Wrap a compiled `executable`, and disable cmdstanpy's logger, which writes three lines per run."""
    logging.getLogger("cmdstanpy").disabled = True
    return cmdstanpy.CmdStanModel(exe_file=executable)
