"""Diagnostics that describe how a reporter method modelled dispersion and barcodes."""

from collections.abc import Iterator

import numpy as np

from birdbin.formatting import format_count, format_list
from birdbin.models.adjusted_changes import AdjustedFit
from birdbin.models.bird.empirical_bayes.assay import BirdFit
from birdbin.models.bird.empirical_bayes.dispersion import CountModel
from birdbin.models.bird.empirical_bayes.estimation import EffectModel
from birdbin.models.bird.empirical_bayes.replicate_groups import ReplicateGroups
from birdbin.models.bird.posterior import LOG_2
from birdbin.models.fits import EffectFit
from birdbin.options.effects import EffectTest
from birdbin.results.diagnostics import Diagnostic

_SMALL_LIBRARY_SIZE = 100


def build_fit_diagnostics(fit: EffectFit) -> list[Diagnostic]:
    """Return the diagnostics of `fit`. Only an empirical Bayes fit has any."""
    if isinstance(fit, AdjustedFit):
        return [_build_barcode_diagnostic(fit.model, fit.test), *_build_effect_diagnostics(fit.model)]
    if not isinstance(fit, BirdFit):
        return []
    libraries = {
        f"{condition or ''} {library_type.upper()}".strip(): model
        for (condition, library_type), model in fit.libraries.items()
    }.items()
    texts = [
        _describe_unreplicated(name, model) for name, model in libraries if not model.dispersion.replicated
    ]
    texts += [
        f"About {100 * rate:.2g}% of the {name} counts are outliers among their replicates, such as PCR "
        "jackpots and dropouts. The affected variants get wide intervals, and are rarely called."
        for name, model in libraries
        if (rate := model.dispersion.outlier_rate)
    ]
    texts += [
        f"About {100 * rate:.2g}% of the {name} counts are zero although the allele is abundant in other "
        "samples. Such a dropout is treated as a missing count, and not as an effect."
        for name, model in libraries
        if (rate := model.dropouts.rate)
    ]
    if jackpot_count := fit.jackpot_count:
        texts.append(
            f"{format_count(jackpot_count, 'variant')} in a library without replicates had one allele far "
            "more active than any element, as PCR jackpots do. Without a replicate, their p-value is 1."
        )
    if (variant_count := len(fit.model.testable)) < _SMALL_LIBRARY_SIZE:
        texts.append(
            f"With only {variant_count} variant{'s' * (variant_count > 1)}, hyperparameters depend partly "
            "on broad priors, and calls are conservative. Analyse the whole library together if you have it."
        )
    notes = [Diagnostic(level="note", topic="noise model", text=text) for text in texts]
    notes += [
        Diagnostic(level="note", topic="samples", text=text)
        for groups in fit.groups
        for text in _describe_replicate_groups(groups)
    ]
    return [_build_barcode_diagnostic(fit.model, fit.test), *notes, *_build_effect_diagnostics(fit.model)]


def _describe_unreplicated(name: str, model: CountModel) -> str:
    if len(model.reads.names) == 1:
        cause = f"The {name} has one replicate"
    elif np.mean(model.df > 0) < 0.5:
        cause = f"Most variants have a count in only one replicate of the {name}"
    else:
        cause = f"One replicate of the {name} is much deeper than the others"
    cause += ", so its overdispersion cannot be estimated from replicates."
    if (inflation := model.dispersion.variance_inflation_factor) == 1:
        return f"{cause} Any that it has is attributed to the other library, or to barcodes."
    return (
        f"{cause} From the null majority of variants, its variance is {inflation:.1f} times binomial. "
        "Common true effects inflate this estimate, so a second replicate may detect many more."
    )


def _describe_replicate_groups(groups: ReplicateGroups) -> Iterator[str]:
    for original, *copies in groups.copies:
        names = format_list(groups.names[index] for index in copies)
        yield f"The counts of {names} are a copy of {groups.names[original]}, so they were counted once."
    for lanes in groups.lanes:
        yield (
            f"{format_list(groups.names[index] for index in lanes)} differ only by sampling, although the "
            "library has more scatter than that. They were summed as sequencing lanes of one replicate."
        )


def _build_barcode_diagnostic(model: EffectModel, test: EffectTest) -> Diagnostic:
    if model.hyperparameters.source == "barcodes":
        text = (
            "Variation between an allele's barcodes is included in the standard error, and no single barcode "
            "can cause a call. A call is about the allele."
        )
    elif variance := model.hyperparameters.null.barcode_variance:
        text = (
            "Summed counts hide the variation between an allele's barcodes, which no replicate shows. It was "
            "estimated from the scatter of the library, and adds a heavy-tailed error of about "
            f"{np.sqrt(variance) / LOG_2:.2g} to a log2 effect. Common true effects inflate that estimate, "
            "so calls are lost, although p-values still rank the variants. Counts for each barcode would "
            "recover them. If the assay has no barcodes, set barcodes to none."
        )
        return Diagnostic(level="note", topic="barcodes", text=text)
    elif test.barcodes == "none":
        text = (
            "The assay has no barcodes, so scatter beyond that of the replicates is taken for true effects."
        )
    else:
        text = (
            "These counts are summed over any barcodes, and the library shows no material scatter from them. "
            "A rare outlier barcode can still cause a call, which counts for each barcode would prevent."
        )
    return Diagnostic(level="ok", topic="barcodes", text=text)


def _build_effect_diagnostics(model: EffectModel) -> Iterator[Diagnostic]:
    null = model.hyperparameters.null
    if null.centre and not null.centre_variance:
        text = (
            f"Nearly all variants share a shift of {null.centre / LOG_2:+.2f} (log2), as a mapping or "
            "synthesis bias causes. It was removed from every effect. If it is real, set center to none."
        )
        yield Diagnostic(level="note", topic="shift", text=text)
    if model.strata is not None:
        text = "Effects depend on an element's activity, so each stratum of activity has its own prior."
        yield Diagnostic(level="ok", topic="activity", text=text)
