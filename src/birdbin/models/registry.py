"""The statistical methods and their capabilities. Imports are lazy, so listing them loads no kernel."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

lazy from birdbin.models.activity import methods as activity
lazy from birdbin.models.baselines import binomial, oemix, pooled, quasar
lazy from birdbin.models.bird import published
lazy from birdbin.models.bird.empirical_bayes import assay
lazy from birdbin.models.bird.mcmc import sampler
lazy from birdbin.models.fits import EffectFit, ImbalanceFit
lazy from birdbin.models.npbin import direct
lazy from birdbin.models.npbin import published as published_npbin
lazy from birdbin.models.npbin.adaptive import fitting
lazy from birdbin.numerics.arrays import Columns

METHOD_OPTIONS = (
    "fdr",
    "threshold",
    "min_effect",
    "barcodes",
    "center",
    "draws",
    "keep_draws",
    "discount_duplicates",
)
"""The options that only some methods accept."""


@dataclass(frozen=True)
class Method[Fit]:
    """A statistical method. Other code tests these capabilities, and never a method's name.

    Attributes
    ----------
    title, description
        For forms and reports.
    load
        Imports and returns the fitting function.
    accepted_options
        Those of `METHOD_OPTIONS` that affect it.
    ignores_overdispersion
        It models binomial sampling alone.
    is_adaptive
        It estimates the background and hyperparameters from the whole input. Such a reporter method can
        serve as a pilot, and can compare conditions that have separate DNA libraries.
    requires_truth
        It is an oracle, for simulations only.
    requires_stan
        It samples with CmdStan, and takes a large fraction of a second for each variant.
    deterministic_equivalent
        The method that computes the same posterior without sampling.
    """

    title: str
    description: str
    load: Callable[[], Callable[..., Fit]]
    _: KW_ONLY
    accepted_options: tuple[str, ...] = ("fdr",)
    ignores_overdispersion: bool = False
    is_adaptive: bool = False
    requires_truth: bool = False
    requires_stan: bool = False
    deterministic_equivalent: str | None = None

    @property
    def fit(self) -> Callable[..., Fit]:
        """The fitting function."""
        return self.load()


EFFECT_METHODS: dict[str, Method[EffectFit]] = {
    "bird": Method(
        "BIRD",
        "BIRD with its priors estimated from the experiment, so that calls hold the false discovery rate.",
        lambda: assay.fit,
        is_adaptive=True,
        accepted_options=("fdr", "min_effect", "barcodes", "center"),
    ),
    "bird-published": Method(
        "BIRD as published",
        "The paper's model and priors, computed by quadrature.",
        lambda: published.fit,
        accepted_options=("threshold",),
    ),
    "bird-mcmc": Method(
        "BIRD by MCMC",
        "The paper's model, sampled with Stan.",
        lambda: sampler.fit,
        requires_stan=True,
        deterministic_equivalent="bird-published",
        accepted_options=("threshold", "draws", "keep_draws"),
    ),
    "swift": Method(
        "Swift",
        "The authors' shortcut, which pools replicates.",
        lambda: published.fit_swift,
        accepted_options=("threshold",),
        ignores_overdispersion=True,
    ),
    "bird-no-shrinkage": Method(
        "BIRD without shrinkage",
        "The paper's model with no prior on the effect.",
        lambda: published.fit_no_shrinkage,
        accepted_options=("threshold",),
    ),
    "bird-nr1": Method(
        "BIRD NR1",
        "The paper's model with RNA pooled and binomial.",
        lambda: published.fit_nr1,
        accepted_options=("threshold",),
        ignores_overdispersion=True,
    ),
    "bird-nr2": Method(
        "BIRD NR2",
        "The paper's model with RNA pooled into one noisy replicate.",
        lambda: published.fit_nr2,
        accepted_options=("threshold",),
    ),
    "fisher": Method(
        "Fisher's exact test",
        "Fisher's exact test on pooled counts.",
        lambda: pooled.fit_fisher,
        ignores_overdispersion=True,
    ),
    "beta-binomial": Method(
        "Beta-binomial test",
        "Pooled RNA against the beta-binomial that pooled DNA predicts.",
        lambda: pooled.fit_beta_binomial,
        ignores_overdispersion=True,
    ),
    "quasar": Method(
        "QuASAR-MPRA", "A beta-binomial test with dispersion fitted by depth.", lambda: quasar.fit
    ),
    "ratio": Method(
        "Ratio", "The ratio of pooled counts, with no test.", lambda: pooled.fit_ratio, accepted_options=()
    ),
}

IMBALANCE_METHODS: dict[str, Method[ImbalanceFit]] = {
    "npbin": Method(
        "NPBin",
        "NPBin with a null that allows for duplicate reads, genotype errors and copy number.",
        lambda: fitting.fit,
        is_adaptive=True,
        accepted_options=("fdr", "discount_duplicates"),
    ),
    "npbin-published": Method(
        "NPBin as published", "The paper's method and settings.", lambda: published_npbin.fit
    ),
    "binomial": Method(
        "Binomial test", "An exact test against one half.", lambda: binomial.fit, ignores_overdispersion=True
    ),
    "ebe": Method(
        "EBE", "Empirical Bayes that takes each observed fraction as exact.", lambda: direct.fit_estimated
    ),
    "ebo": Method(
        "EBO", "Empirical Bayes that sees each true fraction.", lambda: direct.fit_oracle, requires_truth=True
    ),
    "oemix": Method(
        "OEMix",
        "A beta-binomial mixture that is told the true means.",
        lambda: oemix.fit,
        requires_truth=True,
    ),
}

ACTIVITY_METHODS: dict[str, Method[Columns]] = {
    "activity": Method(
        "Activity against controls",
        "Regression of RNA on DNA, tested against the distribution of the negative controls.",
        lambda: activity.run_default_test,
        is_adaptive=True,
    ),
    "t-test": Method(
        "t-test",
        "The replicates' log ratios against the median control, as if inactive elements were all alike.",
        lambda: activity.run_t_test,
    ),
}

ALL_METHODS: dict[str, Method[Any]] = {**EFFECT_METHODS, **IMBALANCE_METHODS, **ACTIVITY_METHODS}
