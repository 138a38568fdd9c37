"""BIRD with the paper's fixed priors, and the paper's simplified models (Majoros et al. 2020)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import ReporterCounts
from birdbin.models.bird.likelihood import tabulate_binomial_likelihood, tabulate_frequency_likelihood
from birdbin.models.bird.log_density_grid import MIN_WIDTH, LogDensityGrid, convolve_difference
from birdbin.models.bird.posterior import bin_posterior_density, compute_posterior_columns
from birdbin.models.bird.swift import tabulate_swift_posterior
from birdbin.models.fits import EffectFit
from birdbin.models.registry import EFFECT_METHODS, Method
from birdbin.numerics.arrays import Bools, Columns, Floats
from birdbin.options.effects import EffectTest

GAMMA_SHAPE = 1.1  # of the priors on both s and c
EFFECT_SD_RATE = 3.0  # of the prior on s, the standard deviation of log θ
CONCENTRATION_RATE = 0.0005
UNIFORM_PSEUDOCOUNT = 1.0  # gives a uniform prior on an allele frequency


@dataclass(frozen=True)
class PublishedModel:
    """A model with no free hyperparameters. An instance is the fitting function of a method.

    Attributes
    ----------
    tabulate_likelihood
        Maps DNA and RNA counts to the likelihood of log θ.
    uses_effect_prior
        Whether log θ has the paper's shrinkage prior, or else a flat one.
    """

    tabulate_likelihood: Callable[[AlleleCountMatrix, AlleleCountMatrix], LogDensityGrid]
    uses_effect_prior: bool = True

    def __call__(self, counts: ReporterCounts, options: EffectTest, controls: Bools) -> EffectFit:
        """Return the tasks that score `counts`. Negative `controls` are ignored."""

        def build_task(rows: slice) -> Callable[[], Columns]:
            dna, rna = counts.dna.take(rows), counts.rna.take(rows)
            return partial(self.score_variants, dna, rna, options.regulatory_effect)

        return EffectFit(build_task, rows_per_task=2_000)

    @property
    def prior(self) -> LogDensityGrid | None:
        """The prior on log θ, or None for a flat one."""
        return _tabulate_effect_prior() if self.uses_effect_prior else None

    def score_variants(
        self, dna: AlleleCountMatrix, rna: AlleleCountMatrix, regulatory_effect: float
    ) -> Columns:
        """Return the posterior columns, computed once for each unique row of counts."""
        dna = dna.pool()
        counts = np.ascontiguousarray(np.hstack([dna.ref, dna.alt, rna.ref, rna.alt]))
        row_bytes = counts.view(f"V{counts.shape[1] * counts.itemsize}").ravel()
        _, unique_rows, inverse = np.unique(row_bytes, return_index=True, return_inverse=True)
        likelihood = self.tabulate_likelihood(dna.take(unique_rows), rna.take(unique_rows))
        columns = compute_posterior_columns(likelihood, self.prior, regulatory_effect)
        return {name: values[inverse] for name, values in columns.items()}


def compute_published_density(
    method: Method[EffectFit], dna: AlleleCountMatrix, rna: AlleleCountMatrix
) -> tuple[Floats, Floats]:
    """Return values of log2 θ, and one variant's posterior density at each.

    `method` is a `PublishedModel`, or has one as its deterministic equivalent.
    """
    model = EFFECT_METHODS.get(method.deterministic_equivalent or "", method).fit
    if not isinstance(model, PublishedModel):
        raise TypeError(f"`method` must have the posterior of a published model; got {method.title!r}.")
    return bin_posterior_density(model.tabulate_likelihood(dna, rna), model.prior)


@cache
def _tabulate_effect_prior() -> LogDensityGrid:
    """Tabulate log θ ~ Normal(0, s), marginalised over s. The grid is finest at 0, where it has a cusp."""
    s = np.exp(np.arange(np.log(MIN_WIDTH), 4, 0.1))

    def compute_log_density(t: Floats) -> Floats:
        terms = (GAMMA_SHAPE - 1) * np.log(s) - EFFECT_SD_RATE * s - (t[..., None] / s) ** 2 / 2
        log_density: Floats = np.logaddexp.reduce(terms, axis=-1)
        return log_density

    return LogDensityGrid.from_function(compute_log_density, centre=0, width=MIN_WIDTH)


def _build_concentration_prior(reads: AlleleCountMatrix) -> tuple[Floats, Floats]:
    """Return log nodes and log weights for c ~ Gamma, c > 2, with shape ``(variant_count, node_count)``.

    More replicates give a narrower posterior of c, and so get finer nodes.
    """
    replicate_counts, inverse = np.unique(np.count_nonzero(reads.total, axis=1), return_inverse=True)
    shape = GAMMA_SHAPE + replicate_counts[:, None] / 2  # of the posterior, if replicates agree exactly
    step = 1.2 / np.sqrt(shape + 0.7)
    first, last = -2.2, np.log((shape + 5 * np.sqrt(shape) + 6) / CONCENTRATION_RATE)
    v = np.minimum(first + step * np.arange(np.max((last - first) / step + 1, initial=1)), last)
    log_offset = v - np.exp(-v)  # log(c − 2); this double-exponential map puts few nodes near the bound
    c = 2 + np.exp(log_offset)
    log_weight = (GAMMA_SHAPE - 1) * np.log(c) - CONCENTRATION_RATE * c + log_offset + np.log1p(np.exp(-v))
    return np.log(c)[inverse], np.where(v < last, log_weight, -np.inf)[inverse]


def _tabulate_replicated(
    dna: AlleleCountMatrix, rna: AlleleCountMatrix, rna_pseudocount: float = 0
) -> LogDensityGrid:
    rna_grid = tabulate_frequency_likelihood(rna, *_build_concentration_prior(rna), "mode", rna_pseudocount)
    return convolve_difference(rna_grid, tabulate_binomial_likelihood(dna, UNIFORM_PSEUDOCOUNT))


def _tabulate_pooled_binomial(dna: AlleleCountMatrix, rna: AlleleCountMatrix) -> LogDensityGrid:
    rna_grid = tabulate_binomial_likelihood(rna, 0)
    return convolve_difference(rna_grid, tabulate_binomial_likelihood(dna, UNIFORM_PSEUDOCOUNT))


def _tabulate_pooled_overdispersed(dna: AlleleCountMatrix, rna: AlleleCountMatrix) -> LogDensityGrid:
    return _tabulate_replicated(dna, rna.pool())


fit: PublishedModel = PublishedModel(_tabulate_replicated)
fit_no_shrinkage: PublishedModel = PublishedModel(
    partial(_tabulate_replicated, rna_pseudocount=UNIFORM_PSEUDOCOUNT), uses_effect_prior=False
)
fit_nr1: PublishedModel = PublishedModel(_tabulate_pooled_binomial)
fit_nr2: PublishedModel = PublishedModel(_tabulate_pooled_overdispersed)
fit_swift: PublishedModel = PublishedModel(tabulate_swift_posterior, uses_effect_prior=False)
