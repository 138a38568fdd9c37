"""The diagnostics and headline of a reporter assay, derived from its summary and options."""

from collections.abc import Iterable, Iterator
from math import log2
from statistics import median

from birdbin.analyses.diagnostics import (
    build_input_diagnostics,
    describe_untested_rows,
    format_headline,
    sort_by_severity,
)
from birdbin.analyses.effects.follow_up import (
    STRONG_LOG2_EFFECT,
    UNCOMMON_FREQUENCY,
    DirectionTest,
    RarityTest,
)
from birdbin.analyses.effects.summary import (
    CallCounts,
    CallSummary,
    ControlSummary,
    EffectsSummary,
    ReporterSummary,
    SampleSummary,
)
from birdbin.formatting import format_count, format_list, format_percent
from birdbin.models.registry import EFFECT_METHODS
from birdbin.options.effects import EffectTest
from birdbin.qc.reporter import ReplicateNullTest
from birdbin.qc.sample_faults import MIN_VARIANTS, Fault
from birdbin.results.diagnostics import Diagnostic

MAX_MEDIAN_LOG2_EFFECT = log2(1.1)
MAX_BINOMIAL_INFLATION = 2.0  # the variance inflation factor above which a binomial test is a problem
MIN_FALSE_CALLS = 5  # fewer can be sampling error
MAX_LISTED_SAMPLES = 12

_FAULT_MESSAGES: dict[Fault, str] = {
    "no_reads": "There are no reads in {names}. The other samples were analysed.",
    "copy": "The counts of {names} are a copy of another {material} sample's. Copies hide overdispersion and "
    "lead to false calls: remove them and run again.",
    "swapped": "Ref and alt seem to be swapped in {names}, where allele fractions mirror the other samples'. "
    "The counts were analysed as given: check those columns and run again.",
    "mislabelled": "The counts of {names} are labelled {material} but look like {other}. They were analysed "
    "as labelled, which biases effects towards zero: check the labels and run again.",
    "disagrees": "The counts of {names} disagree with the other {material} samples. They were kept: check "
    "that their rows align with the others' and that no sample was mixed up, or run again without them.",
}


def build_effects_diagnostics(
    summary: EffectsSummary, fit_diagnostics: Iterable[Diagnostic], test: EffectTest
) -> list[Diagnostic]:
    """Return every diagnostic of ``effects``, with problems first."""
    return sort_by_severity(
        *build_assay_diagnostics(summary, test),
        *build_call_diagnostics(summary, test, "effect"),
        *fit_diagnostics,
    )


def build_headline(
    summary: ReporterSummary, test: EffectTest, outcome: str, row_noun: str, calls: Iterable[CallSummary]
) -> str:
    """Return how many of `row_noun` show `outcome`, such as an effect, and what limits the `calls`."""
    counts = summary["counts"]
    if not counts["tested"]:
        return "No variant could be tested."
    if not summary["method"]["rule"]:
        claim = f"Ratios of {format_count(counts['tested'], row_noun)}, with no test"
        return format_headline(claim, summary["findings"])
    if test.min_effect > 1:
        outcome += f" beyond {test.min_effect:g}-fold"
    rule = f"a posterior probability above {test.threshold:g}"
    if "fdr" in EFFECT_METHODS[test.method].accepted_options:
        rule = f"a false discovery rate of {format_percent(test.fdr)}"
    tested = format_count(counts["tested"], f"tested {row_noun}")
    verb = "shows" if 1 in (counts["called"], counts["tested"]) else "show"
    directions = f" ({counts['up']:,} up, {counts['down']:,} down)" if counts["called"] else ""
    claim = f"{counts['called']:,} of {tested} {verb} {outcome}{directions} at {rule}"
    headline = format_headline(claim, summary["findings"])
    if any(item["learned"].get("barcode_variance") for item in calls):
        headline += " Barcode effects in the sums limit the calls: counts for each barcode would give more."
    return headline


def build_assay_diagnostics(summary: ReporterSummary, test: EffectTest) -> Iterator[Diagnostic]:
    """Yield the diagnostics of the inputs, the samples and the choice of method."""
    yield from build_input_diagnostics(summary["inputs"])
    yield from _check_samples(summary["samples"], summary["counts"]["tested"], test)
    yield from _check_method(summary["samples"], test)
    if (null_test := summary["self_check"]) and null_test["tested"]:
        yield _check_null_test(null_test, summary["counts"], test.fdr)


def build_call_diagnostics(calls: CallSummary, test: EffectTest, noun: str) -> Iterator[Diagnostic]:
    """Yield the diagnostics of one set of `calls`. `noun` names the tested quantity: effect or change."""
    counts = calls["counts"]
    if counts["tested"] < counts["variants"]:
        text = describe_untested_rows(counts["statuses"], "variant")
        yield Diagnostic(level="note" if counts["tested"] else "problem", topic="untested", text=text)
    if counts["no_effect"] + counts["undecided"]:
        yield _check_power(counts, test.regulatory_effect, noun)
    if calls["median_effect"] is not None:
        yield _check_median_effect(calls["median_effect"], counts["tested"], noun)
    if calls["controls"]:
        yield _check_controls(calls["controls"], test)
    if calls["unmixed_chains"]:
        text = (
            f"The chains of {format_count(calls['unmixed_chains'], 'variant')} diverged or did not mix: see "
            "r_hat, ess and divergences. The method "
            f"{EFFECT_METHODS[test.method].deterministic_equivalent} gives the same posterior exactly."
        )
        yield Diagnostic(level="problem", topic="sampling", text=text)
    if direction := calls["follow_up"]["direction"]:
        yield _describe_direction_test(direction, noun)
    if rarity := calls["follow_up"]["rarity"]:
        yield _describe_rarity_test(rarity, noun)


def _check_samples(samples: list[SampleSummary], tested_count: int, test: EffectTest) -> Iterator[Diagnostic]:
    messages = dict(_FAULT_MESSAGES)
    if EFFECT_METHODS[test.method].is_adaptive:
        del messages["copy"]  # the fit counts copies once, and reports them
    for material, other in (("DNA", "RNA"), ("RNA", "DNA")):
        group = [sample for sample in samples if sample["material"] == material]
        for fault, template in messages.items():
            if names := [sample["name"] for sample in group if sample["fault"] == fault]:
                text = template.format(names=format_list(names), material=material, other=other)
                yield Diagnostic(
                    level="note" if fault == "no_reads" else "problem", topic="samples", text=text
                )
        if factors := _get_inflation_factors(samples, material):
            yield _describe_overdispersion(material, factors)
    if len(samples) > 2 and tested_count >= MIN_VARIANTS and not any(sample["fault"] for sample in samples):
        text = "No sample looks swapped, mislabelled or inconsistent with its replicates."
        yield Diagnostic(level="ok", topic="samples", text=text)


def _check_method(samples: list[SampleSummary], test: EffectTest) -> Iterator[Diagnostic]:
    method = EFFECT_METHODS[test.method]
    if "threshold" in method.accepted_options:
        text = (
            f"{method.title} calls where the posterior probability of an effect's direction exceeds "
            f"{test.threshold:g}. That is not a false discovery rate: far more than "
            f"{100 * (1 - test.threshold):.3g}% of such calls can be false. The method bird controls the FDR."
        )
        yield Diagnostic(level="note", topic="threshold", text=text)
    inflation = median(_get_inflation_factors(samples, "RNA").values() or [1])
    if method.ignores_overdispersion and inflation > MAX_BINOMIAL_INFLATION:
        text = (
            f"{method.title} models binomial variance only, and these RNA replicates have {inflation:.1f} "
            "times that, so it overstates the evidence. Use the method bird."
        )
        yield Diagnostic(level="problem", topic="method", text=text)


def _describe_overdispersion(material: str, factors: dict[str, float]) -> Diagnostic:
    details = ", ".join(f"{name} {factor:.1f}×" for name, factor in factors.items())
    if len(factors) > MAX_LISTED_SAMPLES:
        details = f"from {min(factors.values()):.1f}× to {max(factors.values()):.1f}×"
    text = (
        f"{material} replicates have {median(factors.values()):.1f} times the binomial variance ({details})."
    )
    return Diagnostic(level="ok", topic="noise", text=text)


def _check_null_test(null_test: ReplicateNullTest, counts: CallCounts, fdr: float) -> Diagnostic:
    first_size, second_size = map(len, null_test["groups"])
    false_calls, tested = null_test["called"], null_test["tested"]
    text = (
        f"A null test of {first_size} vs {second_size} {null_test['material']} replicates gave "
        f"{format_count(false_calls, 'false call')} in {format_count(tested, 'variant')}. "
        "This is a lower bound, since barcode effects cancel there."
    )
    empirical_fdr = false_calls / tested * counts["tested"] / max(counts["called"], 1)
    if false_calls >= MIN_FALSE_CALLS and counts["called"] and empirical_fdr > 2 * fdr:
        text += f" At that rate, about {min(empirical_fdr, 1):.0%} of the calls here would be false."
        return Diagnostic(level="problem", topic="self-check", text=text)
    return Diagnostic(level="ok", topic="self-check", text=text)


def _check_power(counts: CallCounts, regulatory_effect: float, noun: str) -> Diagnostic:
    no_effect, undecided = counts["no_effect"], counts["undecided"]
    text = (
        f"Of {format_count(no_effect + undecided, 'variant')} without a call, {no_effect:,} can be said to "
        f"have no {noun} larger than {regulatory_effect:g}-fold. For {undecided:,} there are too few reads, "
        "or too much overdispersion, to tell."
    )
    return Diagnostic(level="note" if undecided > no_effect else "ok", topic="power", text=text)


def _check_median_effect(median_effect: float, tested_count: int, noun: str) -> Diagnostic:
    text = f"The median {noun} is {median_effect:+z.2f} (log2)."
    if abs(median_effect) > MAX_MEDIAN_LOG2_EFFECT and tested_count >= MIN_VARIANTS:
        text += (
            " Either most variants act in one direction, or a bias favours one allele: "
            "negative controls tell which, and the option controls names them."
        )
        return Diagnostic(level="note", topic="median effect", text=text)
    return Diagnostic(level="ok", topic="median effect", text=text)


def _check_controls(controls: ControlSummary, test: EffectTest) -> Diagnostic:
    if not controls["tested"]:
        return Diagnostic(
            level="problem", topic="controls", text="None of the named controls could be tested."
        )
    usage = "They serve as a check here: only the method bird centres on them."
    if EFFECT_METHODS[test.method].is_adaptive:
        usage = "All estimates are relative to them." if test.center == "auto" else "center is none."
    text = (
        f"{controls['called']:,} of {controls['tested']:,} tested negative controls were called, "
        f"and their median is {controls['median_effect']:+z.2f} (log2). {usage}"
    )
    exceeds_fdr = controls["called"] > max(2, 2 * test.fdr * controls["tested"])
    return Diagnostic(level="problem" if exceeds_fdr else "ok", topic="controls", text=text)


def _describe_direction_test(test: DirectionTest, noun: str) -> Diagnostic:
    bias = "show no significant bias in direction"
    if test["p_value"] < 0.05:
        null_mean = test["called"] * (test["called"] + 1) / 4
        bias = f"tend to be {'positive' if test['statistic'] > null_mean else 'negative'}"
    p_value = _format_p_value(test["p_value"])
    text = f"Called {noun}s {bias}: {test['down']:,} down and {test['up']:,} up (Wilcoxon {p_value})."
    return Diagnostic(level="ok", topic="direction", text=text)


def _describe_rarity_test(test: RarityTest, noun: str) -> Diagnostic:
    (a, b), (c, d) = test["table"]
    relation = (
        "not significantly different" if test["p_value"] >= 0.05 else "higher" if a * d > b * c else "lower"
    )
    text = (
        f"The proportion of strong {noun}s (|log2| > {STRONG_LOG2_EFFECT}) is {relation} among uncommon "
        f"variants (minor allele frequency < {UNCOMMON_FREQUENCY}): {a:,} of {a + c:,}, "
        f"vs {b:,} of {b + d:,} common ones (Fisher {_format_p_value(test['p_value'])})."
    )
    return Diagnostic(level="ok", topic="rarity", text=text)


def _get_inflation_factors(samples: list[SampleSummary], material: str) -> dict[str, float]:
    return {
        sample["name"]: sample["noise"]
        for sample in samples
        if sample["material"] == material and sample["noise"]
    }


def _format_p_value(p_value: float) -> str:
    return f"p = {p_value:.2g}" if p_value > 1e-300 else "p < 1e-300"
