"""The baseline: BIRD in Stan, with the paper's parameterisation and sampler settings."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from birdbin.data.variants import ReporterCounts
from birdbin.models.bird.mcmc.sampler import PosteriorDraws, load_stan_model
from birdbin.stan.toolchain import ensure_executable


def compile_paper_model() -> Path:
    """Return the executable of ``paper_model.stan``."""
    return ensure_executable(Path(__file__).with_name("paper_model.stan"))


def sample_as_published(counts: ReporterCounts, executable: Path) -> Iterator[PosteriorDraws]:
    """Run one chain per variant, of 1,000 warm-up and 1,000 kept draws, initialised at θ = 1.

    `executable` is ``paper_model.stan`` or the authors' model, which takes the same data.
    """
    dna, rna = counts.dna, counts.rna
    for a, b, k, m in zip(dna.alt, dna.ref, rna.alt, rna.ref, strict=True):
        p = (a.sum() + 1) / (a.sum() + b.sum() + 2)
        run = load_stan_model(executable).sample(
            {"N_DNA": len(a), "a": a, "b": b, "N_RNA": len(k), "k": k, "m": m},
            inits={"p": p, "theta": 1, "qi": np.full(len(k), p)},
            chains=1,
            seed=1,
            show_progress=False,
        )
        divergence_count = int(run.method_variables()["divergent__"].sum())
        yield PosteriorDraws(np.log2(run.stan_variable("theta"))[None], divergence_count)
