"""The diagnostics, headline and methods paragraph of an activity analysis."""

from collections.abc import Iterator

from birdbin.analyses.activity.summary import ActivityNullSummary, ActivitySummary, ActivityTestSummary
from birdbin.analyses.design_summary import describe_design
from birdbin.analyses.diagnostics import build_input_diagnostics, describe_untested_rows, format_headline
from birdbin.analyses.methods_text import describe_call_counts
from birdbin.formatting import format_count, format_list, format_percent
from birdbin.results.diagnostics import Diagnostic

_MAX_RELATIVE_VARIANCE = 4  # twice the standard deviation of the other samples
_FEW_CONTROLS = 50  # They give their standard deviation to 10%.


def build_activity_diagnostics(summary: ActivitySummary) -> Iterator[Diagnostic]:
    """Yield the diagnostics of the input, the samples and each test."""
    yield from build_input_diagnostics(summary["inputs"])
    if summary["design"]:
        yield describe_design(summary["design"])
    if summary["options"]["variant_map"]:
        text = "variant_map was not used: each oligo is an element of its own. `effects` tests alleles."
        yield Diagnostic(level="note", topic="input", text=text)
    if empty := [sample["name"] for sample in summary["samples"] if not sample["reads"]]:
        text = f"These samples have no reads, and were not used: {format_list(empty)}."
        yield Diagnostic(level="problem", topic="samples", text=text)
    if noisy := [
        s["name"] for s in summary["samples"] if (s["relative_variance"] or 0) > _MAX_RELATIVE_VARIANCE
    ]:
        text = (
            f"These samples vary far more than the others, and were given less weight: {format_list(noisy)}."
        )
        yield Diagnostic(level="note", topic="samples", text=text)
    for test in summary["tests"]:
        prefix = f"{test['condition']}: " if len(summary["tests"]) > 1 else ""
        for diagnostic in _check_test(test, is_change=bool(summary["design"])):
            yield {**diagnostic, "text": prefix + diagnostic["text"]}


def _check_test(test: ActivityTestSummary, *, is_change: bool) -> Iterator[Diagnostic]:
    counts = test["counts"]
    yield describe_null(test["null"])
    if not is_change and counts["down"] > max(counts["up"], counts["tested"] / 10):
        text = (
            f"{counts['down']:,} elements are below the null and {counts['up']:,} above it. Unless they "
            "are silencers, check that the controls are inactive, and that DNA and RNA are not swapped."
        )
        yield Diagnostic(level="note", topic="controls", text=text)
    first_bin, total = test["p_values"][0], sum(test["p_values"])
    if test["null"]["source"] == "controls" and first_bin > max(0.1 * total, 2 * counts["called"], 10):
        text = (
            f"{first_bin:,} elements have p < 0.05, where {round(0.05 * total):,} are expected if none is "
            "active. Few are called, since the controls reach similar values or are few. Check that no "
            "positive control is among them. The p-values still rank the elements."
        )
        yield Diagnostic(level="note", topic="power", text=text)
    if counts["tested"] < counts["rows"]:
        yield Diagnostic(
            level="note", topic="untested", text=describe_untested_rows(counts["statuses"], "element")
        )


def describe_null(null: ActivityNullSummary) -> Diagnostic:
    """Return a diagnostic that says what the elements were tested against."""
    controls = format_count(null["controls"], "negative control")
    if null["source"] == "controls":
        text = (
            f"The null is the distribution of {controls}, whose own scale is {null['log2_sd']:.2f} in log2; "
            f"{null['controls_significant']:,} of them have p < 0.05."
        )
        if null["controls"] < _FEW_CONTROLS:
            text += " So few leave its tails uncertain, which costs sensitivity."
        return Diagnostic(level="ok", topic="controls", text=text)
    if null["source"] == "replicates":
        center = controls if null["controls"] else "the unchanged majority of elements"
        text = f"Samples were normalized on {center}, and changes were tested against replicates alone."
    elif null["controls"]:
        text = (
            f"Activity is relative to {controls}. They are too few to give the null's spread, which comes "
            "from the elements below the library's inactive mode."
        )
    else:
        text = (
            "No negative control was measured, so activity is relative to the library's inactive mode, "
            "and the null's spread comes from the elements below it. This assumes that many are inactive."
        )
    return Diagnostic(level="note", topic="controls", text=text)


def build_activity_headline(summary: ActivitySummary) -> str:
    """Return the result in one sentence."""
    counts, tests, design = summary["counts"], summary["tests"], summary["design"]
    rule = f"at a false discovery rate of {format_percent(summary['options']['fdr'])}"
    if len(tests) > 1:
        calls = format_list((f"{test['counts']['called']:,} in {test['condition']}" for test in tests), 6)
        claim = f"Of {format_count(tests[0]['counts']['rows'], 'element')}, those active {rule} are {calls}"
    else:
        outcome = f"change in activity ({design['contrast']})" if design else "are active"
        claim = (
            f"{counts['called']:,} of {format_count(counts['tested'], 'element')} {outcome} {rule} "
            f"({counts['up']:,} up and {counts['down']:,} down)"
        )
    return format_headline(claim, summary["findings"])


def describe_activity_methods(summary: ActivitySummary, software: str) -> str:
    """Return the methods paragraph."""
    counts, design, null = summary["counts"], summary["design"], summary["tests"][0]["null"]
    sentences = [
        f"Element activity was estimated with {software}, as the log2 ratio of RNA to DNA reads, by weighted "
        "quasi-likelihood regression with moderated dispersion."
    ]
    if null["log2_barcode_sd"] is not None:
        sentences.append("Barcodes were combined with Huber weights.")
    if design:
        sentences.append(f"The design was {design['formula']}, and the contrast {design['contrast']}.")
    sentences.append(
        {
            "controls": f"Estimates were tested against a skewed t distribution fitted to "
            f"{null['controls']:,} negative controls, with each element's measurement error added.",
            "library": "Elements were tested against the inactive mode of the library.",
            "replicates": "Changes were tested against the variation between replicates.",
        }[null["source"]]
    )
    calls = describe_call_counts(
        tested=counts["tested"],
        up=counts["up"],
        down=counts["down"],
        plural_noun="elements" if len(summary["tests"]) == 1 else "pairs of an element and a condition",
        rule=f"q ≤ {summary['options']['fdr']:g} (Storey's method, in each direction)",
    )
    return " ".join([*sentences, calls])
